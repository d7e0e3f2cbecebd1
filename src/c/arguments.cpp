#include "c/arguments.h"

#include <algorithm>
#include <cstring>

#include "runtime/message.h"

namespace faltung::c {
namespace {

static_assert(FALTUNG_MAX_AXES == Dims::kMaxRank);

DType dtype_from(std::string_view name, DLDataType given) {
  struct Known {
    int code;
    DType dtype;
  };
  constexpr Known kKnown[] = {
      {kDLFloat, DType::float32},   {kDLFloat, DType::float64}, {kDLFloat, DType::float16},
      {kDLBfloat, DType::bfloat16}, {kDLBool, DType::uint8},    {kDLUInt, DType::uint8},
      {kDLUInt, DType::uint16},     {kDLUInt, DType::uint32},   {kDLUInt, DType::uint64},
      {kDLInt, DType::int8},        {kDLInt, DType::int16},     {kDLInt, DType::int32},
      {kDLInt, DType::int64}};
  for (const auto [code, dtype] : kKnown) {
    if (given.code == code && given.bits == 8 * size_of(dtype) && given.lanes == 1) return dtype;
  }
  throw TypeError(message(name, " must be of real numbers in one lane, but its dtype has code ",
                          given.code, ", ", given.bits, " bits and ", given.lanes, " lanes"));
}

Device device_from(std::string_view name, DLDevice given) {
  const int type = given.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return {};
  if (type == kDLCUDA || type == kDLCUDAManaged) return Device::cuda(given.device_id);
  throw ValueError(message(name, " must be on kDLCPU or kDLCUDA, but its device_type is ", type));
}

Dims dims_from(std::string_view name, const std::int64_t* numbers, std::int64_t count) {
  if (count < 0 || count > Dims::kMaxRank)
    throw ValueError(message(name, " must have 0 to ", Dims::kMaxRank, " axes, not ", count));
  if (count > 0 && numbers == nullptr) throw ValueError(message(name, " is null"));
  return Dims(std::span(numbers, static_cast<std::size_t>(count)));
}

// Fields that an older program lacks are zero. Those of a newer one must be.
template <class Struct>
Struct whole(std::string_view name, const Struct* given) {
  constexpr std::size_t kMostBytes = 4096;
  Struct own{};
  if (given == nullptr) return own;
  const std::size_t size = given->size;
  if (size == 0 || size > kMostBytes || size % sizeof(std::size_t) != 0)
    throw ValueError(message(name, "->size must be the size of the struct, not ", size));
  const auto* const bytes = reinterpret_cast<const char*>(given);
  const std::size_t known = std::min(size, sizeof own);
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; }))
    throw ValueError(message(name, " sets a field that is newer than faltung ", version()));
  std::memcpy(&own, bytes, known);
  return own;
}

template <class Value>
void parse_into(Value& value, const char* name, Value (*parse)(std::string_view)) {
  if (name != nullptr) value = parse(name);
}

// What the two kinds of convolution have in common.
template <class Options, class Given>
void read_common(Options& options, const Given& given) {
  parse_into(options.border, given.border, parse_border);
  parse_into(options.precision, given.precision, parse_precision);
  if (given.fill != nullptr) options.fill = *given.fill;
  if (given.max_workspace != 0) options.max_workspace = given.max_workspace;
  options.threads = given.threads;
}

PerAxis per_axis(std::string_view name, const std::int64_t (&numbers)[3], int rank,
                 std::int64_t usual) {
  const auto at = [&](int axis) { return numbers[axis] == 0 ? usual : numbers[axis]; };
  for (int axis = rank; axis < 3; ++axis) {
    if (at(axis) != usual)
      throw ValueError(message(name, "[", axis, "] is set, but the rank is ", rank));
  }
  if (rank == 1) return at(0);
  return rank == 2 ? PerAxis(at(0), at(1)) : PerAxis(at(0), at(1), at(2));
}

}  // namespace

void check_not_null(std::string_view name, const void* pointer) {
  if (pointer == nullptr) throw ValueError(message(name, " is null"));
}

Layout layout_of(std::string_view name, const DLTensor* tensor) {
  check_not_null(name, tensor);
  if (tensor->ndim > 0 && tensor->shape == nullptr)
    throw ValueError(message(name, "->shape is null"));
  const Dims shape = dims_from(name, tensor->shape, tensor->ndim);
  const DType dtype = dtype_from(name, tensor->dtype);
  const Device device = device_from(name, tensor->device);
  if (tensor->strides == nullptr) return {dtype, shape, contiguous_strides(shape), device};
  return {dtype, shape, dims_from(name, tensor->strides, tensor->ndim), device};
}

View view_of(std::string_view name, const DLTensor* tensor) {
  const Layout layout = layout_of(name, tensor);
  auto* const data = static_cast<std::byte*>(tensor->data);
  return {data == nullptr ? nullptr : data + tensor->byte_offset, layout};
}

std::optional<ConstView> optional_view_of(std::string_view name, const DLTensor* tensor) {
  if (tensor == nullptr) return std::nullopt;
  return view_of(name, tensor);
}

Resources resources_from(const faltung_resources* given) {
  const faltung_resources own = whole("resources", given);
  if (own.workspace_bytes > 0) check_not_null("resources->workspace", own.workspace);
  return {.workspace = {static_cast<std::byte*>(own.workspace), own.workspace_bytes},
          .stream = own.stream};
}

Conv2dOptions options_from(const faltung_conv_options* given, const Layout& weight, int rank) {
  const faltung_conv_options own = whole("options", given);
  if (own.rank < 0 || own.rank > 3 || (rank != 0 && own.rank != 0 && own.rank != rank))
    throw ValueError(message("options->rank cannot be ", own.rank));
  const int axes = weight.shape.size();
  if (rank == 0) rank = own.rank != 0 ? own.rank : std::clamp(axes > 2 ? axes - 2 : axes, 1, 3);
  Conv2dOptions options{.stride = per_axis("stride", own.stride, rank, 1),
                        .padding = Padding::around(per_axis("pad_before", own.pad_before, rank, 0),
                                                   per_axis("pad_after", own.pad_after, rank, 0)),
                        .dilation = per_axis("dilation", own.dilation, rank, 1),
                        .groups = own.groups == 0 ? 1 : own.groups,
                        .tune = own.tune != 0,
                        .transposed = own.transposed != 0,
                        .output_padding = per_axis("output_padding", own.output_padding, rank, 0),
                        .rank = rank};
  for (int axis = 0; axis < rank && own.padding != nullptr; ++axis) {
    if (own.pad_before[axis] != 0 || own.pad_after[axis] != 0)
      throw ValueError("give padding by its name or in numbers, not both");
  }
  parse_into(options.padding, own.padding, parse_padding);
  parse_into(options.algorithm, own.algorithm, parse_algorithm);
  read_common(options, own);
  return options;
}

ConvolveOptions options_from(const faltung_convolve_options* given) {
  const faltung_convolve_options own = whole("options", given);
  ConvolveOptions options{
      .axes = dims_from("options->axes", own.axes, static_cast<std::int64_t>(own.axis_count)),
      .flip = own.correlate == 0,
      .mask = optional_view_of("mask", own.mask)};
  parse_into(options.mode, own.mode, parse_mode);
  parse_into(options.missing, own.missing, parse_missing);
  read_common(options, own);
  return options;
}

GrayOptions options_from(const faltung_gray_options* given) {
  const faltung_gray_options own = whole("options", given);
  if (own.channels_from_end < 0)
    throw ValueError(
        message("channels_from_end counts from 1, and cannot be ", own.channels_from_end));
  if (own.standard != nullptr && own.weights != nullptr)
    throw ValueError("give a standard or weights, not both");
  GrayOptions options{.channel_axis = -std::max(1, own.channels_from_end), .threads = own.threads};
  if (own.weights != nullptr) options.weights = {own.weights[0], own.weights[1], own.weights[2]};
  parse_into(options.weights, own.standard, parse_gray_weights);
  parse_into(options.order, own.order, parse_channel_order);
  return options;
}

}  // namespace faltung::c
