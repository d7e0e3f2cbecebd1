// The type of an output's samples, and how it marks those that are missing.
#pragma once

#include <string_view>

#include "files/format.h"
#include "formats/pixels.h"

namespace faltung::cli {

// With neither, the input's type, but floats for measured integers.
struct TypeChoice {
  std::optional<Sample> named = {};
  bool as_input = false;
};

TypeChoice parse_type(std::string_view text);  // Throws ValueError.

// Adds the user's value to those that are missing.
Page with_nodata(Page page, std::optional<Value> nodata);

// `page` is as its file describes it.
Page output_page(const Page& page, std::optional<Format> source, Format format,
                 const TypeChoice& type, std::optional<Value> nodata);

}  // namespace faltung::cli
