// The values of command-line flags. Parsers throw ValueError.
#pragma once

#include <faltung/gray.h>
#include <faltung/options.h>
#include <faltung/view.h>

#include <optional>
#include <string_view>

namespace faltung::cli {

int parse_count(std::string_view text);  // Decimal, and at least 1.
int parse_threads(std::string_view text);
int parse_quality(std::string_view text);  // From 1 to 100.

// Lists may be written "3,5", "3x5" or "(3, 5)".
int parse_rank(std::string_view text);
PerAxis parse_step(std::string_view text);               // A stride or a dilation.
Padding parse_padding_flag(std::string_view text);       // A name, or one or two numbers an axis.
GrayWeights parse_weights_flag(std::string_view text);   // Three numbers or a name.
std::optional<Dims> parse_shape(std::string_view text);  // Nothing unless it is a list of integers.

std::size_t parse_bytes(
    std::string_view text);  // "4096", "64M", "1.5 GiB": units are powers of 1024.
int parse_axis(std::string_view text);
long double parse_nodata(std::string_view text);  // A number, or "nan".
DType parse_real_dtype(std::string_view text);

}  // namespace faltung::cli
