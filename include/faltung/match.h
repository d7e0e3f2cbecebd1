// Finding a template in an image.
#pragma once

#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

// Of a window x and the template t, summed over all channels. A difference is exact only to some
// roundings of |t|^2.
enum class Score {
  difference,   // sum((x - t)^2). Normalised by |x| |t|, up to 1, which is also that of zeros.
  correlation,  // sum(x t). Normalised by |x| |t|, and then 0 for zeros.
  covariance,   // The same, with each channel's mean taken from both. A flat window gives 0.
};

// Fields are only ever appended, so designated initialisers keep compiling.
struct MatchOptions {
  Score score = Score::covariance;
  bool normalised = true;
  bool has_channels = false;  // On the last axis of the image and the template.
  int threads = 0;
};

// Scores each place where the template lies inside the image, along one to three axes, in float64
// on the CPU. The arrays may each have any type and strides. A window counts as flat if its
// standard deviation is under 1e-10 of its mean. It takes 8 bytes of scratch memory for each
// output, or 32 where values lie beyond 2^400 or under 2^-400.
void match_template(const ConstView& image, const ConstView& pattern, const View& output,
                    const MatchOptions& options = {}, const Resources& resources = {});

}  // namespace faltung
