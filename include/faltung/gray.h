// RGB-to-gray conversion.
#pragma once

#include <string_view>

#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

struct GrayWeights {
  double red;
  double green;
  double blue;
};

inline constexpr GrayWeights kBt601{0.299, 0.587, 0.114};
inline constexpr GrayWeights kBt709{0.2126, 0.7152, 0.0722};
inline constexpr GrayWeights kKernelBot{0.2989, 0.5870, 0.1140};
// These two match their libraries bit for bit on 8-bit images.
inline constexpr GrayWeights kOpenCv{9798 / 32768.0, 19235 / 32768.0, 3735 / 32768.0};
inline constexpr GrayWeights kPillow{19595 / 65536.0, 38470 / 65536.0, 7471 / 65536.0};

enum class ChannelOrder { rgb, bgr };

// Fields are only ever appended, so designated initialisers keep compiling.
struct GrayOptions {
  GrayWeights weights = kBt601;
  ChannelOrder order = ChannelOrder::rgb;
  int channel_axis = -1;  // Negative values count from the last axis.
  int threads = 0;        // 0 stands for default_threads().
};

// `image` has 3 or 4 channels (the fourth is ignored) and any other axes. `gray` has those other
// axes and the same type. Integers are rounded to nearest and saturate.
void rgb_to_gray(const ConstView& image, const View& gray, const GrayOptions& options = {},
                 const Resources& resources = {});

// The type and shape of the result, with dense strides.
Layout gray_output(const Layout& image, const GrayOptions& options = {});

GrayWeights parse_gray_weights(std::string_view name);  // "bt601", "kernelbot", "opencv", ...
ChannelOrder parse_channel_order(std::string_view name);

}  // namespace faltung
