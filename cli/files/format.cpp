#include "files/format.h"

#include <faltung/error.h>

#include <cctype>
#include <filesystem>
#include <utility>

namespace faltung::cli {
namespace {

using namespace std::string_view_literals;
using Entry = std::pair<std::string_view, Format>;

constexpr Entry kSignatures[] = {{"\x93NUMPY", Format::npy},     {"\x89PNG", Format::png},
                                 {"\xFF\xD8\xFF", Format::jpeg}, {"II*\0"sv, Format::tiff},
                                 {"MM\0*"sv, Format::tiff},      {"II+\0"sv, Format::tiff},
                                 {"MM\0+"sv, Format::tiff},      {"SIMPLE  =", Format::fits}};

// A format's first extension is its usual one.
constexpr Entry kExtensions[] = {
    {".npy", Format::npy},   {".png", Format::png},   {".jpg", Format::jpeg},
    {".jpeg", Format::jpeg}, {".jpe", Format::jpeg},  {".jfif", Format::jpeg},
    {".tif", Format::tiff},  {".tiff", Format::tiff}, {".fits", Format::fits},
    {".fit", Format::fits},  {".fts", Format::fits},  {".fz", Format::fits},
    {".btf", Format::tiff}};

std::optional<Format> find_extension(std::string wanted) {
  for (char& letter : wanted)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const auto& [extension, format] : kExtensions) {
    if (extension == wanted) return format;
  }
  return std::nullopt;
}

}  // namespace

std::string name_of(Format format) {
  constexpr const char* kNames[] = {".npy", "PNG", "JPEG", "TIFF", "FITS"};
  return kNames[static_cast<int>(format)];
}

std::string extension_of(Format format) {
  const Entry* entry = kExtensions;
  while (entry->second != format) ++entry;
  return std::string(entry->first);
}

std::optional<Format> format_by_content(std::string_view first_bytes) {
  for (const auto& [signature, format] : kSignatures) {
    if (first_bytes.starts_with(signature)) return format;
  }
  return std::nullopt;
}

std::optional<Format> format_by_extension(const std::string& path) {
  const std::filesystem::path name = path;
  if (!named_gzipped(path)) return find_extension(name.extension());
  if (find_extension(name.stem().extension()) == Format::fits) return Format::fits;
  return std::nullopt;
}

bool named_gzipped(const std::string& path) {
  return path.ends_with(".gz") || path.ends_with(".GZ");
}

Format parse_format(std::string_view name) {
  if (const std::optional<Format> format = find_extension(std::string(".").append(name)))
    return *format;
  throw ValueError("expected png, jpeg, tiff, fits or npy, not \"" + std::string(name) + "\"");
}

}  // namespace faltung::cli
