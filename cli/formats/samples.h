// From a page's samples to the real numbers that are summed, and back. Missing ones are NaN there.
#pragma once

#include "formats/pixels.h"

namespace faltung::cli {

// `value` as the type holds it. Nothing if it is out of range, or is not whole for an integer.
std::optional<Value> held_as(Sample sample, Value value);

// Those that a no-data value stands for. Programs and people round the ends of a float's range, as
// in -3.4e38, and GDAL takes that for the end too.
std::vector<Value> missing_samples(Sample sample, Value nodata);

// The alpha of a pixel that hides what is behind it.
double opaque_in(Sample sample);

// Reads one channel of `count` pixels. Alpha is never missing.
template <class Real>
void decode(const Page& page, const std::byte* pixels, Index channel, Real* to, Index count);

// Writes one channel of `count` pixels, and returns how many values it clipped. Integers are
// rounded to nearest, ties to even. Only a NaN becomes the no-data value. Throws Error for a NaN
// that the page cannot mark. `values` are overwritten.
template <class Real>
Index encode(const Page& page, Real* values, std::byte* pixels, Index channel, Index count);

// Gives pixels of page `to` the alpha that they have in page `from`.
void copy_alpha(const Page& from, const std::byte* source, const Page& to, std::byte* target,
                Index count);

// From one byte order to the other.
void swap_bytes(Sample sample, std::byte* samples, Index count);

}  // namespace faltung::cli
