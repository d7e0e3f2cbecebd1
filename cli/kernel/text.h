// Small tools for text that people type or save.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace faltung::cli {

// From UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or a Windows code page. Lines
// then end in '\n', typographic spaces and minus signs are plain, and other characters are '?'.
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
