// Small tools for text that people type or save.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace faltung::cli {

// Decodes what a byte-order mark names, and else reads bytes, as numbers are ASCII in any encoding.
// Lines then end in '\n', typographic spaces and minus signs are plain, and other letters are '?'.
// Throws ValueError if the bytes are not text.
std::string to_ascii(std::string_view bytes);

std::string_view trimmed(std::string_view text);

// The parts between separators, with the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
// The same without them.
std::vector<std::string_view> words_of(std::string_view text, std::string_view separators);

// A finite decimal number with a point, or a fraction of two, and nothing else.
std::optional<double> parse_number(std::string_view text);

}  // namespace faltung::cli
