// What the two files that call libvips share. They hand it descriptors, never a user's file names,
// in which it would take brackets for options.
#pragma once

#include <faltung/error.h>
#include <vips/vips.h>

#include <memory>
#include <string>

#include "formats/image.h"

namespace faltung::cli {

struct Unref {
  void operator()(void* object) const { g_object_unref(object); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Unref>;

struct ImageReader::Decoder {
  Owned<VipsImage> image;
  bool rotated = false;
};

// In the order of Sample.
inline constexpr VipsBandFormat kBandFormats[] = {
    VIPS_FORMAT_UCHAR, VIPS_FORMAT_CHAR, VIPS_FORMAT_USHORT, VIPS_FORMAT_SHORT,
    VIPS_FORMAT_UINT,  VIPS_FORMAT_INT,  VIPS_FORMAT_FLOAT,  VIPS_FORMAT_DOUBLE};

void start_vips();

// Why the last call failed, on one line.
std::string vips_failure();

// Replaces `image` with what `operation(in, &out)` makes of it.
template <class Operation>
void transform(Owned<VipsImage>& image, const Operation& operation) {
  VipsImage* result = nullptr;
  if (operation(image.get(), &result) != 0) throw Error(vips_failure());
  image.reset(result);
}

}  // namespace faltung::cli
