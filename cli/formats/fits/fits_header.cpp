#include "formats/fits/fits_header.h"

#include <cstdio>
#include <span>

namespace faltung::cli {
namespace {

constexpr std::size_t kKeywordBytes = 8;

// Without the numbers of axes and columns.
constexpr std::string_view kWrittenAnew[] = {"SIMPLE", "XTENSION", "BITPIX", "NAXIS", "PCOUNT",
                                             "GCOUNT", "BSCALE",   "BZERO",  "BLANK"};
constexpr std::string_view kMadeFalse[] = {"CHECKSUM", "DATASUM",  "DATAMIN",
                                           "DATAMAX",  "ZHECKSUM", "ZDATASUM"};
constexpr std::string_view kOfCompressedTable[] = {
    "TFIELDS", "TTYPE",   "TFORM",    "THEAP",    "ZIMAGE",  "ZCMPTYPE", "ZBITPIX", "ZNAXIS",
    "ZTILE",   "ZNAME",   "ZVAL",     "ZMASKCMP", "ZSIMPLE", "ZTENSION", "ZEXTEND", "ZBLOCKED",
    "ZPCOUNT", "ZGCOUNT", "ZQUANTIZ", "ZDITHER",  "ZSCALE",  "ZZERO",    "ZBLANK"};

// Whole numbers in full, and others with the digits that a double needs.
std::string text_of(Value number) {
  char text[FLEN_VALUE];
  const bool whole = number == std::floor(number) && std::abs(number) <= 0x1p64;
  std::snprintf(text, sizeof text, whole ? "%.0Lf" : "%.16LE", number);
  return text;
}

std::string keyword_of(const std::string& card) {
  return card.substr(0, std::min(card.find_first_of(" ="), kKeywordBytes));
}

bool is_among(std::span<const std::string_view> stems, const std::string& keyword) {
  return std::ranges::count(stems, keyword.substr(0, keyword.find_last_not_of("0123456789") + 1)) >
         0;
}

// A plane taken from a cube keeps its place on the cube's further axes.
void move_reference_pixels(Cards& cards, const FitsFile& origin, Index plane) {
  const std::vector<Index>& axes = origin.hdu().axes;
  for (std::size_t axis = 2; axis < axes.size(); plane /= axes[axis++]) {
    const std::string name = "CRPIX" + std::to_string(axis + 1);
    const std::string number = std::to_string(axis + 1);
    const bool has_coordinates = std::ranges::any_of(cards, [&](const std::string& card) {
      return keyword_of(card) == "CRVAL" + number || keyword_of(card) == "CTYPE" + number;
    });
    if (has_coordinates && !origin.number(name))  // It is then zero.
      cards.push_back(card_of(name, text_of(-(plane % axes[axis]))));
    for (std::string& card : cards) {
      const std::string keyword = keyword_of(card);
      if (!keyword.starts_with(name)) continue;
      if (const std::optional<Value> pixel = origin.number(keyword))
        card = card_of(keyword, text_of(*pixel - plane % axes[axis]));
    }
  }
}

}  // namespace

std::string card_of(const std::string& keyword, const std::string& value) {
  char card[FLEN_CARD];
  std::snprintf(card, sizeof card, value.starts_with('\'') ? "%-8s= %s" : "%-8s= %20s",
                keyword.c_str(), value.c_str());
  return std::string(card).append(kFitsCard - std::string_view(card).size(), ' ');
}

Cards structure_cards(const Page& page, const std::vector<Index>& axes, bool primary) {
  Cards cards{primary ? card_of("SIMPLE", "T") : card_of("XTENSION", "'IMAGE   '"),
              card_of("BITPIX", text_of(fits_type_of(page.sample).bitpix)),
              card_of("NAXIS", text_of(axes.size()))};
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    cards.push_back(card_of("NAXIS" + std::to_string(axis + 1), text_of(axes[axis])));
  if (!primary) cards.insert(cards.end(), {card_of("PCOUNT", "0"), card_of("GCOUNT", "1")});
  return cards;
}

Cards coding_cards(const Page& page) {
  const Value shift = fits_type_of(page.sample).zero;
  Cards cards;
  if (page.scaled() || shift != 0)
    cards = {card_of("BSCALE", text_of(page.scale)),
             card_of("BZERO", text_of(page.zero + page.scale * shift))};
  if (!page.nodata.empty() && !is_float(page.sample))
    cards.push_back(card_of("BLANK", text_of(page.nodata[0] - shift)));
  return cards;
}

// CFITSIO would blank the letters that are not ASCII, which the standard forbids and people write.
Cards kept_cards(const FitsFile& origin) {
  const Hdu& hdu = origin.hdu();
  const std::string header = origin.file().read(hdu.begin, hdu.data - hdu.begin);
  Cards cards;
  for (std::size_t at = 0; at < header.size(); at += kFitsCard) {
    const std::string card = header.substr(at, kFitsCard);
    const std::string keyword = keyword_of(card);
    if (keyword == "END") break;
    if (is_among(kWrittenAnew, keyword) || is_among(kMadeFalse, keyword)) continue;
    if (hdu.compression.empty() || !is_among(kOfCompressedTable, keyword)) cards.push_back(card);
  }
  if (const std::optional<Index> plane = origin.picked())
    move_reference_pixels(cards, origin, *plane);
  return cards;
}

}  // namespace faltung::cli
