// The kinds of file that the command reads and writes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace faltung::cli {

enum class Format { npy, png, jpeg, tiff, fits };

std::string name_of(Format format);       // "PNG"
std::string extension_of(Format format);  // ".png"

std::optional<Format> format_by_content(std::string_view first_bytes);
std::optional<Format> format_by_extension(const std::string& path);
bool named_gzipped(const std::string& path);
Format parse_format(std::string_view name);  // An extension without its dot. Throws ValueError.

}  // namespace faltung::cli
