#include "formats/fits.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "messages.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kCard = 80;
constexpr std::size_t kKeyword = 8;
constexpr Index kBlock = 2880;
constexpr int kMostAxes = 999;

Index whole_blocks(Index bytes) { return (bytes + kBlock - 1) / kBlock * kBlock; }

std::string padded(std::string_view text, std::size_t size) {
  std::string result(text);
  result.resize(size, ' ');
  return result;
}

auto has_keyword(std::string_view keyword) {
  return [start = padded(keyword, kKeyword)](const std::string& card) {
    return card.starts_with(start);
  };
}

std::string axis_keyword(int axis) { return "NAXIS" + std::to_string(axis); }

// Moves `offset` past the header.
FitsHeader read_header(const InputFile& file, Index& offset) {
  FitsHeader header;
  for (const auto is_end = has_keyword("END");;) {
    const std::string block = file.read(offset, kBlock);
    if (std::ssize(block) < kBlock) throw Error("the file is truncated in a FITS header");
    offset += kBlock;
    for (std::size_t at = 0; at < block.size(); at += kCard) {
      const std::string card = block.substr(at, kCard);
      if (is_end(card)) return header;
      header.append(card);
    }
  }
}

double count_in(const FitsHeader& header, const std::string& keyword, double most = 0x1p53,
                double otherwise = -1) {
  const double value = header.number(keyword).value_or(otherwise);
  if (!(value >= 0 && value <= most && value == std::floor(value)))
    throw Error("the FITS header is damaged: " + keyword + " is missing or out of range");
  return value;
}

double data_bytes(const FitsHeader& header) {
  const int axes = static_cast<int>(count_in(header, "NAXIS", kMostAxes));
  double values = axes > 0 ? 1 : 0;
  for (int axis = 1; axis <= axes; ++axis)
    values = std::min(values * count_in(header, axis_keyword(axis)), 0x1p60);
  return std::abs(FitsCoding(header).bitpix) / 8.0 * count_in(header, "GCOUNT", 0x1p53, 1) *
         (count_in(header, "PCOUNT", 0x1p53, 0) + values);
}

FitsHeader new_header(const ImageShape& shape) {
  FitsHeader header;
  header.append("SIMPLE  =                    T");
  const char kind = kind_of(shape.sample);
  const Index bits = 8 * bytes_of(shape.sample);
  header.set("BITPIX", kind == 'f' ? -bits : bits);
  header.set("NAXIS", shape.channels > 1 ? 3 : 2);
  header.set("NAXIS1", shape.width);
  header.set("NAXIS2", shape.height);
  if (shape.channels > 1) header.set("NAXIS3", shape.channels);
  // FITS stores bytes unsigned, and wider integers signed.
  if (kind == 'i' && bits == 8) header.set("BZERO", -128);
  if (kind == 'u' && bits > 8) header.set("BZERO", Index{1} << (bits - 1));
  return header;
}

FitsHeader kept_header(FitsHeader header, const ImageShape& shape) {
  for (const char* stale : {"CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX"}) header.erase(stale);
  if (shape.channels == 1 && header.number("NAXIS3").value_or(1) > 1) {
    for (int axis = 3; header.number(axis_keyword(axis)); ++axis) header.erase(axis_keyword(axis));
    header.set("NAXIS", 2);
  }
  return header;
}

void copy_bytes(const InputFile& from, Index begin, Index end, OutputFile& to, Index offset) {
  constexpr Index kChunk = Index{1} << 20;
  for (Index at = begin; at < end; at += kChunk)
    to.write(offset + at - begin, from.read(at, std::min(kChunk, end - at)));
}

template <class Stored>
Stored stored_value(double value, const FitsCoding& coding) {
  if (coding.blank && std::isnan(value)) return to_sample<Stored>(*coding.blank);
  const auto stored = to_sample<Stored>((value - coding.zero) / coding.scale);
  if (coding.blank != static_cast<double>(stored)) return stored;
  return static_cast<Stored>(stored > 0 ? stored - 1 : stored + 1);  // It must not turn blank.
}

template <class Stored>
void store_as(const std::vector<double>& values, const FitsCoding& coding, char* to) {
  for (const double value : values) {
    const auto stored = stored_value<Stored>(value, coding);
    std::memcpy(to, &stored, sizeof stored);
    if constexpr (std::endian::native == std::endian::little) std::reverse(to, to + sizeof stored);
    to += sizeof stored;
  }
}

void store(const std::vector<double>& values, const FitsCoding& coding, char* to) {
  if (coding.bitpix == 8) return store_as<std::uint8_t>(values, coding, to);
  if (coding.bitpix == 16) return store_as<std::int16_t>(values, coding, to);
  if (coding.bitpix == 32) return store_as<std::int32_t>(values, coding, to);
  if (coding.bitpix == -32) return store_as<float>(values, coding, to);
  store_as<double>(values, coding, to);
}

// As [channel][row][column]. Returns where the padded data end.
Index write_data(OutputFile& file, Index offset, const ImageShape& shape, const RowSource& rows,
                 const FitsCoding& coding) {
  std::vector<double> values(shape.width);
  std::string line(shape.width * std::abs(coding.bitpix) / 8, '\0');
  for (Index row = 0; row < shape.height; ++row) {
    const std::byte* pixels = rows(row);
    for (Index channel = 0; channel < shape.channels; ++channel) {
      with_type(shape.sample, [&]<class T>(T) {
        const T* from = reinterpret_cast<const T*>(pixels) + channel;
        for (Index col = 0; col < shape.width; ++col) values[col] = from[col * shape.channels];
      });
      store(values, coding, line.data());
      file.write(offset + (channel * shape.height + row) * std::ssize(line), line);
    }
  }
  const Index bytes = shape.channels * shape.height * std::ssize(line);
  file.write(offset + bytes, std::string(whole_blocks(bytes) - bytes, '\0'));
  return offset + whole_blocks(bytes);
}

}  // namespace

void FitsHeader::append(std::string_view card) { cards_.push_back(padded(card, kCard)); }

void FitsHeader::set(std::string_view keyword, Index value) {
  constexpr std::size_t kValueColumns = 20;
  const std::string digits = std::to_string(value);
  const std::string card = padded(
      padded(keyword, kKeyword) + "= " + padded("", kValueColumns - digits.size()) + digits, kCard);
  const auto old = std::find_if(cards_.begin(), cards_.end(), has_keyword(keyword));
  (old == cards_.end() ? cards_.emplace_back() : *old) = card;
}

void FitsHeader::erase(std::string_view keyword) { std::erase_if(cards_, has_keyword(keyword)); }

std::string FitsHeader::text(std::string_view keyword) const {
  const auto card = std::find_if(cards_.begin(), cards_.end(), has_keyword(keyword));
  if (card == cards_.end() || (*card)[kKeyword] != '=') return "";
  const std::size_t begin = card->find_first_not_of(" '", kKeyword + 1);
  if (begin == std::string::npos) return "";
  return card->substr(begin, card->find_first_of(" '/", begin) - begin);
}

std::optional<double> FitsHeader::number(std::string_view keyword) const {
  std::string digits = text(keyword);
  std::replace(digits.begin(), digits.end(), 'D', 'E');  // Fortran's exponent.
  char* stop = nullptr;
  const double value = std::strtod(digits.c_str(), &stop);
  if (digits.empty() || *stop != '\0' || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string FitsHeader::bytes() const {
  std::string all;
  for (const std::string& card : cards_) all += card;
  all += "END";
  return padded(all, whole_blocks(std::ssize(all)));
}

FitsCoding::FitsCoding(const FitsHeader& header)
    : bitpix(to_sample<std::int16_t>(header.number("BITPIX").value_or(0))),
      scale(header.number("BSCALE").value_or(1)),
      zero(header.number("BZERO").value_or(0)),
      blank(bitpix > 0 ? header.number("BLANK") : std::nullopt) {
  constexpr int kKnown[] = {8, 16, 32, 64, -32, -64};
  if (std::count(std::begin(kKnown), std::end(kKnown), bitpix) == 0 || scale == 0)
    throw Error("the FITS header is damaged: BITPIX or BSCALE is out of range");
}

FitsFile::FitsFile(const InputFile& input) : file(&input) {
  for (Index offset = 0; offset == 0 || input.read(offset, kKeyword) == "XTENSION";) {
    const Index start = offset;
    FitsHeader next = read_header(input, offset);
    const double bytes = data_bytes(next);
    if (bytes > static_cast<double>(input.size() - offset))
      throw Error("the file is truncated: it ends before the data that its FITS header announces");
    offset += whole_blocks(static_cast<Index>(bytes));
    const bool compressed = next.text("ZIMAGE") == "T";
    const bool plain = start == 0 || next.text("XTENSION") == "IMAGE";
    if (end > 0) {
      if (bytes > 0 && (plain || compressed)) ++other_images;
    } else if (compressed) {
      throw Error("the FITS image is tile-compressed; unpack it with funpack");
    } else if (!plain) {
      throw Error("the FITS file starts with a table, not an image");
    } else if (bytes > 0) {
      header = std::move(next);
      begin = start;
      end = offset;
    }
  }
  if (end == 0) throw Error("the FITS file holds no image");
  if (header.number("BITPIX") == 64)
    throw Error("libvips cannot read FITS images of 64-bit integers; save it as floats");
}

void write_fits(OutputFile& file, const ImageShape& shape, const RowSource& rows,
                const FitsFile* origin) {
  const bool kept = origin != nullptr;
  const FitsHeader header = kept ? kept_header(origin->header, shape) : new_header(shape);
  const Index begin = kept ? origin->begin : 0;
  if (kept) copy_bytes(*origin->file, 0, begin, file, 0);
  const std::string cards = header.bytes();
  file.write(begin, cards);
  const Index end = write_data(file, begin + std::ssize(cards), shape, rows, FitsCoding(header));
  if (kept) copy_bytes(*origin->file, origin->end, origin->file->size(), file, end);
}

}  // namespace faltung::cli
