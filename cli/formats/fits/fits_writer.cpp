// CFITSIO compresses tiles. It starts a file only under a name of its own, so a plain image, which
// is a header and an array, goes to the output directly.
#include "formats/fits/fits_writer.h"

#include <bit>
#include <cerrno>

#include "formats/fits/fits_header.h"
#include "formats/samples.h"

namespace faltung::cli {
namespace {

// Past this a table's 32-bit pointers may not reach its last tile.
constexpr Index kMostBytesOfSmallTable = Index{1} << 30;

// NAXIS1 first.
std::vector<Index> axes_of(const Picture& picture, const FitsFile* origin) {
  const Page page = picture.page(0);
  if (origin != nullptr && !picture.recoloured(0)) {
    std::vector<Index> axes = origin->hdu().axes;
    if (origin->picked() && axes.size() > 2) axes.resize(2);
    return axes;
  }
  std::vector<Index> axes{page.width, page.height};
  if (page.channels > 1) axes.push_back(page.channels);
  const std::vector<Index> stack = picture.stack();
  axes.insert(axes.end(), stack.rbegin(), stack.rend());
  return axes;
}

// The input's method where it loses nothing, else the nearest one that does not. Zero for none.
int compression_for(const Page& page, const FitsFile* origin, const WriteOptions& options) {
  const std::string method = origin != nullptr ? origin->hdu().compression : "";
  if ((method.empty() && !options.tiled_fits) || options.compress == false || page.channels > 1)
    return 0;
  if (!is_float(page.sample) && bytes_of(page.sample) == 8) return 0;  // CFITSIO 4.2 cannot.
  if (method == "GZIP_1") return GZIP_1;
  if (method == "GZIP_2" || is_float(page.sample)) return GZIP_2;
  return method == "HCOMPRESS_1" && std::min(page.width, page.height) >= 4 ? HCOMPRESS_1 : RICE_1;
}

void store(const Page& page, const std::byte* pixels, Index channel, std::byte* to) {
  const Index bytes = bytes_of(page.sample);
  copy_samples(page.sample, pixels + channel * bytes, page.channels, to, 1, page.width);
  if constexpr (std::endian::native == std::endian::little) swap_bytes(page.sample, to, page.width);
  if (fits_type_of(page.sample).zero == 0) return;
  for (Index i = 0; i < page.width; ++i) to[i * bytes] ^= std::byte{0x80};
}

// Each returns where what it has written ends.
Index write_header(OutputFile& file, Index offset, const Cards& cards) {
  std::string header;
  for (const std::string& card : cards) header += card;
  header += "END";
  header.resize(whole_blocks(std::ssize(header)), ' ');
  file.write(offset, header);
  return offset + std::ssize(header);
}

Index write_plain(OutputFile& file, Index offset, const Picture& picture, const Cards& cards) {
  offset = write_header(file, offset, cards);
  const Page page = picture.page(0);
  const Index row_bytes = page.width * bytes_of(page.sample);
  for (Index index = 0; index < picture.pages(); ++index, offset += page.bytes()) {
    std::vector<Appender> planes;
    planes.reserve(page.channels);
    for (Index channel = 0; channel < page.channels; ++channel)
      planes.emplace_back(file, offset + channel * page.height * row_bytes);
    for (Index row = 0; row < page.height; ++row) {
      const std::byte* pixels = picture.row(index, row);
      for (Index channel = 0; channel < page.channels; ++channel)
        store(page, pixels, channel, planes[channel].room(row_bytes));
    }
    for (Appender& plane : planes) plane.flush();
  }
  file.write(offset, std::string(whole_blocks(offset) - offset, '\0'));
  return whole_blocks(offset);
}

// Puts back the bytes beyond ASCII, which CFITSIO has blanked.
void restore_cards(OutputFile& file, Index begin, Index end, const Cards& cards) {
  const std::string header = file.read(begin, end - begin);
  for (const std::string& card : cards) {
    std::string blanked = card;
    std::ranges::replace_if(
        blanked, [](char letter) { return letter < ' ' || letter > '~'; }, ' ');
    const std::size_t at = blanked == card ? std::string::npos : header.find(blanked);
    if (at != std::string::npos && at % kFitsCard == 0)
      file.write(begin + static_cast<Index>(at), card);
  }
}

// As the next extension of what the file holds so far. Pages have one channel.
Index write_tiles(OutputFile& file, const Picture& picture, const std::vector<Index>& axes,
                  const Cards& cards, int compression) {
  const Page page = picture.page(0);
  const FitsType& type = fits_type_of(page.sample);
  errno = 0;
  FitsHandle handle(file.descriptor(), READWRITE, file.path() + ": cannot write");
  int count = 0;
  handle.call(fits_get_num_hdus, &count);
  handle.call(fits_movabs_hdu, count, nullptr);
  handle.call(fits_set_compression_type, compression);
  handle.call(fits_set_quantize_level, 0.0F);
  handle.call(fits_set_huge_hdu, picture.pages() * page.bytes() > kMostBytesOfSmallTable ? 1 : 0);
  std::vector<LONGLONG> lengths(axes.begin(), axes.end());
  handle.call(fits_create_imgll, type.bitpix, static_cast<int>(axes.size()), lengths.data());
  handle.attempt(fits_delete_key, "EXTNAME");
  for (const std::string& card : cards) handle.call(fits_write_record, card.c_str());
  handle.call(fits_set_hdustruc);
  handle.call(fits_set_bscale, 1.0, 0.0);

  const auto tile_rows = static_cast<Index>(handle.number("ZTILE2").value_or(1));
  const Sample stored = sample_of(type.bitpix == 8  ? 'u'
                                  : type.bitpix < 0 ? 'f'
                                                    : 'i',
                                  bytes_of(page.sample))
                            .value_or(page.sample);
  std::vector<std::byte> rows(tile_rows * page.row_bytes());
  for (Index index = 0; index < picture.pages(); ++index) {
    for (Index top = 0; top < page.height; top += tile_rows) {
      const Index size = std::min(tile_rows, page.height - top);
      for (Index row = 0; row < size; ++row)
        store(page, picture.row(index, top + row), 0, &rows[row * page.row_bytes()]);
      if constexpr (std::endian::native == std::endian::little)
        swap_bytes(stored, rows.data(), size * page.width);
      handle.call(fits_write_img, fits_type_of(stored).datatype,
                  1 + (index * page.height + top) * page.width, size * page.width, rows.data());
    }
  }
  handle.call(fits_flush_file);
  LONGLONG places[3];
  handle.call(fits_get_hduaddrll, &places[0], &places[1], &places[2]);
  handle.close();
  restore_cards(file, places[0], places[1], cards);
  return places[2];
}

void copy_part(const InputFile& from, Index begin, Index end, OutputFile& to, Index offset) {
  Appender appender(to, offset);
  appender.append(from, begin, end);
  appender.flush();
}

}  // namespace

void write_fits(OutputFile& file, const Picture& picture, const WriteOptions& options) {
  const auto* origin = dynamic_cast<const FitsFile*>(picture.origin);
  const Page page = picture.page(0);
  const std::vector<Index> axes = axes_of(picture, origin);
  const Index begin = origin != nullptr ? origin->hdu().begin : 0;
  const int compression = compression_for(page, origin, options);

  Cards cards = compression == 0 ? structure_cards(page, axes, begin == 0) : Cards{};
  Cards kept = origin != nullptr ? kept_cards(*origin) : Cards{};
  const Cards coding = coding_cards(page);
  // Older readers look for EXTEND right after the axes.
  const bool extends = !kept.empty() && kept[0].starts_with("EXTEND ");
  kept.insert(kept.begin() + (extends ? 1 : 0), coding.begin(), coding.end());
  cards.insert(cards.end(), kept.begin(), kept.end());

  if (origin != nullptr) copy_part(origin->file(), 0, begin, file, 0);
  // A compressed image is an extension, so a first one needs an empty header before it.
  if (compression != 0 && begin == 0) {
    Cards primary = structure_cards({}, {}, true);
    primary.push_back(card_of("EXTEND", "T"));
    write_header(file, 0, primary);
    std::erase_if(cards, [](const std::string& card) { return card.starts_with("EXTEND "); });
  }
  const Index end = compression == 0 ? write_plain(file, begin, picture, cards)
                                     : write_tiles(file, picture, axes, cards, compression);
  if (origin != nullptr)
    copy_part(origin->file(), origin->hdu().end, origin->file().size(), file, end);
}

}  // namespace faltung::cli
