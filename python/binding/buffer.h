// A NumPy array as an argument, held through the buffer protocol: DLPack takes several times as
// long, and NumPy gives it no bfloat16.
#pragma once

#include <faltung/view.h>
#include <nanobind/nanobind.h>

#include <bit>
#include <optional>
#include <utility>

namespace faltung {

template <class Void>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    std::swap(view_, other.view_);
    return *this;
  }
  ~Buffer() { PyBuffer_Release(&buffer_); }

  // False unless it is aligned, in this machine's byte order, and of a type that the library takes.
  bool open(nanobind::handle array) noexcept {
    if (PyObject_GetBuffer(array.ptr(), &buffer_,
                           std::is_const_v<Void> ? PyBUF_RECORDS_RO : PyBUF_RECORDS) != 0) {
      PyErr_Clear();
      return false;
    }
    const std::optional<DType> dtype = type_of(buffer_.format, buffer_.itemsize);
    if (!dtype || buffer_.ndim > Dims::kMaxRank) return false;
    auto offsets = reinterpret_cast<std::uintptr_t>(buffer_.buf);
    view_.data = buffer_.buf;
    view_.dtype = *dtype;
    for (int axis = 0; axis < buffer_.ndim; ++axis) {
      view_.shape.push_back(buffer_.shape[axis]);
      view_.strides.push_back(buffer_.strides[axis] / buffer_.itemsize);
      if (buffer_.shape[axis] > 1) offsets |= static_cast<std::uintptr_t>(buffer_.strides[axis]);
    }
    return offsets % buffer_.itemsize == 0 || buffer_.len == 0;
  }

  const BasicView<Void>& view() const { return view_; }

 private:
  static std::optional<DType> type_of(std::string_view format, Py_ssize_t bytes) {
    if (format == "T{H:bfloat16:}") return DType::bfloat16;  // The package's own record type.
    constexpr char kOwnOrder = std::endian::native == std::endian::little ? '<' : '>';
    if (format.starts_with(kOwnOrder) || format.starts_with('=')) format.remove_prefix(1);
    if (format == "l" || format == "L") {
      format = format == "l" ? (bytes == 8 ? "q" : "i") : (bytes == 8 ? "Q" : "I");
    }
    if (format == "?") return DType::uint8;
    const std::size_t place = std::string_view("fdBHbhiIqQe").find(format);  // In DType's order.
    if (format.size() != 1 || place == std::string_view::npos) return std::nullopt;
    return static_cast<DType>(place);
  }

  Py_buffer buffer_{};
  BasicView<Void> view_{nullptr, Layout(DType::float32, {}, {})};
};

using Input = Buffer<const void>;
using Output = Buffer<void>;

}  // namespace faltung

template <class Void>
struct nanobind::detail::type_caster<faltung::Buffer<Void>> {
  NB_TYPE_CASTER(faltung::Buffer<Void>, const_name("numpy.ndarray"))

  bool from_python(handle array, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return value.open(array);
  }
};
