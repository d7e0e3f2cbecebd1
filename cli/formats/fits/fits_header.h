// The header of an output's image, as cards of 80 bytes.
#pragma once

#include <string>
#include <vector>

#include "formats/fits/fits_file.h"

namespace faltung::cli {

using Cards = std::vector<std::string>;

// From SIMPLE or XTENSION to where the sizes end.
Cards structure_cards(const Page& page, const std::vector<Index>& axes, bool primary);

// BSCALE, BZERO and BLANK, where the page needs them.
Cards coding_cards(const Page& page);

// The origin's other cards, byte for byte, without those that filtering makes false.
Cards kept_cards(const FitsFile& origin);

// In the fixed format, which the standard asks of the cards that describe the data.
std::string card_of(const std::string& keyword, const std::string& value);

}  // namespace faltung::cli
