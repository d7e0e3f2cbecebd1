// What the files that call libvips share. They hand it descriptors, never a user's file names, in
// which it would take brackets for options.
#pragma once

#include <faltung/error.h>
#include <vips/vips.h>

#include <memory>
#include <string>

#include "formats/pixels.h"

namespace faltung::cli {

struct Unref {
  void operator()(void* object) const { g_object_unref(object); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Unref>;

std::string vips_version_text();

void start_vips();

// Why the last call failed, on one line.
std::string vips_failure();

// Throws Error if libvips has none.
VipsBandFormat band_format_of(Sample sample);

// Replaces `image` with what `operation(in, &out)` makes of it.
template <class Operation>
void transform(Owned<VipsImage>& image, const Operation& operation) {
  VipsImage* result = nullptr;
  if (operation(image.get(), &result) != 0) throw Error(vips_failure());
  image.reset(result);
}

// As a RowReader. False if it fails.
bool read_rows(VipsImage* image, Index first, Index count, const RowPlace& place);

}  // namespace faltung::cli
