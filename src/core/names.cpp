// The names of options, as Python and the command spell them.
#include <cstddef>

#include "faltung/convolve.h"
#include "faltung/error.h"
#include "faltung/gray.h"
#include "faltung/options.h"
#include "runtime/message.h"

namespace faltung {
namespace {

template <class T>
struct Named {
  std::string_view name;
  T value;
};

constexpr Named<Border> kBorders[] = {{"zeros", Border::zeros},
                                      {"edge", Border::edge},
                                      {"symmetric", Border::symmetric},
                                      {"reflect", Border::reflect},
                                      {"wrap", Border::wrap}};
constexpr Named<Algorithm> kAlgorithms[] = {{"auto", Algorithm::automatic},
                                            {"direct", Algorithm::direct},
                                            {"fft", Algorithm::fft},
                                            {"winograd", Algorithm::winograd},
                                            {"separable", Algorithm::separable}};
constexpr Named<Precision> kPrecisions[] = {
    {"auto", Precision::automatic}, {"fast", Precision::fast}, {"high", Precision::high}};
constexpr Named<Padding> kPaddings[] = {
    {"valid", Padding::valid()}, {"same", Padding::same()}, {"full", Padding::full()}};
constexpr Named<Mode> kModes[] = {
    {"same", Mode::same}, {"valid", Mode::valid}, {"full", Mode::full}};
constexpr Named<Missing> kMissings[] = {{"spread", Missing::spread}, {"ignore", Missing::ignore}};
constexpr Named<GrayWeights> kGrayWeights[] = {{"bt601", kBt601},
                                               {"bt709", kBt709},
                                               {"kernelbot", kKernelBot},
                                               {"opencv", kOpenCv},
                                               {"pillow", kPillow}};
constexpr Named<ChannelOrder> kOrders[] = {{"rgb", ChannelOrder::rgb}, {"bgr", ChannelOrder::bgr}};

template <class T, std::size_t N>
std::string_view name_of(const Named<T> (&table)[N], std::string_view option, T value) {
  for (const Named<T>& entry : table) {
    if (entry.value == value) return entry.name;
  }
  throw ValueError(message("there is no ", option, " number ", static_cast<int>(value)));
}

template <class T, std::size_t N>
T value_of(const Named<T> (&table)[N], std::string_view option, std::string_view name) {
  for (const Named<T>& entry : table) {
    if (entry.name == name) return entry.value;
  }
  std::string known;
  for (std::size_t i = 0; i < N; ++i) {
    if (i > 0) known += i + 1 < N ? ", " : " or ";
    known += message("\"", table[i].name, "\"");
  }
  throw ValueError(message(option, " must be ", known, ", not \"", name, "\""));
}

}  // namespace

std::string_view to_string(Border border) { return name_of(kBorders, "border", border); }
std::string_view to_string(Algorithm algorithm) {
  return name_of(kAlgorithms, "algorithm", algorithm);
}
std::string_view to_string(Precision precision) {
  return name_of(kPrecisions, "precision", precision);
}

Border parse_border(std::string_view name) { return value_of(kBorders, "border", name); }
Algorithm parse_algorithm(std::string_view name) {
  return value_of(kAlgorithms, "algorithm", name);
}
Precision parse_precision(std::string_view name) {
  return value_of(kPrecisions, "precision", name);
}
Padding parse_padding(std::string_view name) {
  return value_of(kPaddings, "a named padding", name);
}
Mode parse_mode(std::string_view name) { return value_of(kModes, "mode", name); }
Missing parse_missing(std::string_view name) { return value_of(kMissings, "missing", name); }
GrayWeights parse_gray_weights(std::string_view name) {
  return value_of(kGrayWeights, "rgb_to_gray: named weights", name);
}
ChannelOrder parse_channel_order(std::string_view name) {
  return value_of(kOrders, "rgb_to_gray: order", name);
}

}  // namespace faltung
