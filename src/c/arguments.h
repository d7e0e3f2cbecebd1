// C's arguments as the C++ interface takes them. Each throws if they make no sense.
#pragma once

#include <optional>
#include <string_view>

#include "faltung/faltung.h"
#include "faltung/faltung_c.h"

namespace faltung::c {

void check_not_null(std::string_view name, const void* pointer);

Layout layout_of(std::string_view name, const DLTensor* tensor);
View view_of(std::string_view name, const DLTensor* tensor);
std::optional<ConstView> optional_view_of(std::string_view name, const DLTensor* tensor);

Resources resources_from(const faltung_resources* given);
// `rank` is that of the call's name, or 0.
Conv2dOptions options_from(const faltung_conv_options* given, const Layout& weight, int rank = 0);
ConvolveOptions options_from(const faltung_convolve_options* given);
GrayOptions options_from(const faltung_gray_options* given);

}  // namespace faltung::c
