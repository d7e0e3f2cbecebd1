// The user's arrays, in any stored type. Strides count bytes, so only a load or a store knows it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "core/problem.h"
#include "core/tensor.h"
#include "cuda/kernels/device.cuh"
#include "faltung/half.h"

namespace faltung::cuda {

// Calls action(T()) for the T that `dtype` names. Wider integers are refused before.
template <class Action>
__device__ __forceinline__ auto with_stored(DType dtype, const Action& action) {
  if (dtype == DType::float32) return action(0.0F);
  if (dtype == DType::float64) return action(0.0);
  if (dtype == DType::bfloat16) return action(BFloat16{});
  if (dtype == DType::float16) return action(Float16{});
  if (dtype == DType::uint8) return action(std::uint8_t{});
  if (dtype == DType::int8) return action(std::int8_t{});
  if (dtype == DType::uint16) return action(std::uint16_t{});
  return action(std::int16_t{});
}

constexpr Index bytes_in(DType dtype) {
  if (dtype == DType::uint8 || dtype == DType::int8) return 1;
  return dtype == DType::float64 ? 8 : (dtype == DType::float32 ? 4 : 2);
}

template <class T, class Stored>
__device__ __forceinline__ T load_as(const std::byte* from) {
  if constexpr (std::is_class_v<Stored>) {
    return static_cast<T>(
        std::bit_cast<Stored>(__ldg(reinterpret_cast<const std::uint16_t*>(from))));
  } else {
    return static_cast<T>(__ldg(reinterpret_cast<const Stored*>(from)));
  }
}

template <class T>
__device__ __forceinline__ T load_as(DType dtype, const std::byte* from) {
  return with_stored(dtype, [&]<class Stored>(Stored) { return load_as<T, Stored>(from); });
}

// A weight or a bias, which is never wider than the sums.
template <class T>
__device__ __forceinline__ T load_real(DType dtype, const std::byte* from) {
  if (sizeof(T) == 4 || dtype == DType::float32) return load_as<T, float>(from);
  return load_as<T, double>(from);
}

// Integers are rounded to nearest, and saturate. NaN gives zero.
template <class Stored, class T>
__device__ __forceinline__ void store_as(std::byte* to, T value) {
  if constexpr (std::is_integral_v<Stored>) {
    constexpr T kLeast = std::numeric_limits<Stored>::min();
    constexpr T kMost = std::numeric_limits<Stored>::max();
    value = value > kLeast ? (value < kMost ? nearest_whole(value) : kMost)
                           : (value <= kLeast ? kLeast : 0);
  }
  *reinterpret_cast<Stored*>(to) = static_cast<Stored>(value);
}

template <class T>
__device__ __forceinline__ void store_as(DType dtype, std::byte* to, T value) {
  with_stored(dtype, [&]<class Stored>(Stored) { store_as<Stored>(to, value); });
}

struct Arrays {
  Arrays() = default;
  Arrays(const Problem& problem, const Operands& operands)
      : input(in_bytes<const std::byte>(operands.input, problem.input_type())),
        weight(in_bytes<const std::byte>(operands.weight, problem.dtype)),
        output(in_bytes<std::byte>(operands.output, problem.output_type())),
        bias(static_cast<const std::byte*>(operands.bias)),
        bias_stride(operands.bias_stride * bytes_in(problem.dtype)),
        input_type(problem.input_type()),
        weight_type(problem.dtype),
        output_type(problem.output_type()) {}

  template <class T>
  __device__ __forceinline__ T bias_of(Index channel) const {
    return bias == nullptr ? 0 : load_real<T>(weight_type, bias + channel * bias_stride);
  }

  Tensor<const std::byte> input;
  Tensor<const std::byte> weight;
  Tensor<std::byte> output;
  const std::byte* bias = nullptr;
  Index bias_stride = 0;
  DType input_type = DType::float32;
  DType weight_type = DType::float32;
  DType output_type = DType::float32;

 private:
  template <class Byte, class Void>
  static Tensor<Byte> in_bytes(const Tensor<Void>& tensor, DType dtype) {
    const Index size = bytes_in(dtype);
    const Strides& stride = tensor.stride;
    return {static_cast<Byte*>(tensor.data),
            tensor.item_stride * size,
            {stride.channel * size, stride.row * size, stride.col * size}};
  }
};

}  // namespace faltung::cuda
