// Undoing a known blur.
#pragma once

#include <functional>

#include "faltung/convolve.h"

namespace faltung {

// Fields are only ever appended, so designated initialisers keep compiling.
struct DeconvolveOptions {
  int iterations = 50;
  Border border = Border::symmetric;  // With zeros, the edges would ring.
  Missing missing = Missing::spread;  // With `ignore` a NaN says nothing, and is filled in.
  Precision precision = Precision::automatic;
  int threads = 0;
  std::size_t max_workspace = Conv2dOptions().max_workspace;
  std::function<void(int done)> after_iteration = {};  // On the calling thread.

  // scikit-image's conventions.
  std::optional<double> start = {};  // Every value of the first estimate; else the image's mean.
  double offset = 0;                 // Added to the blurred estimate,
  double least_blurred = 0;          // which corrects nothing where it is then below this.
  bool centres_before = false;  // An even PSF's centre is at size / 2 - 1, and its mirror's too.
};

// By Richardson and Lucy's iteration, on the CPU. The image and the PSF have the same one to three
// axes, any type and strides, and should not be negative. The output has the image's shape, and is
// of float32 or float64, in which the work is done. That takes two more such arrays, and one each
// for an image or an output that is not dense and of that type.
void deconvolve(const ConstView& image, const ConstView& psf, const View& output,
                const DeconvolveOptions& options = {}, const Resources& resources = {});

}  // namespace faltung
