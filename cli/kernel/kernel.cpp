#include "kernel/kernel.h"

#include <faltung/gray.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <utility>

#include "formats/formats.h"
#include "formats/npy/npy.h"
#include "formats/samples.h"
#include "messages.h"

namespace faltung::cli {
namespace {

constexpr Index kMostTextBytes = Index{64} << 20;

Kernel kernel_of_size(Index planes, Index rows, Index cols) {
  return Kernel::of_size(static_cast<double>(rows), static_cast<double>(cols),
                         static_cast<double>(planes));
}

// Leading axes of one, as in PyTorch's weights, are dropped. A vector is a row.
Kernel array_kernel(NpyReader file, const std::string& path) {
  const Layout layout = file.layout(DType::float64);
  const auto extent = [&](int from_end) {
    return layout.shape.size() < from_end ? 1 : layout.shape[layout.shape.size() - from_end];
  };
  const Dims shape{extent(3), extent(2), extent(1)};
  Kernel kernel = naming(path, [&] {
    if (element_count(layout.shape) != element_count(shape))
      throw ValueError("a kernel has up to three axes, not shape " + to_string(layout.shape));
    return kernel_of_size(shape[0], shape[1], shape[2]);
  });
  const Array array = file.read(DType::float64);
  const bool by_columns = file.header().fortran_order;
  for (Index at = 0; at < std::ssize(kernel.taps); ++at) {
    const Index line = at / shape[2];
    const Index turned = (at % shape[2] * shape[1] + line % shape[1]) * shape[0] + line / shape[1];
    kernel.taps[at] = array.data<double>()[by_columns ? turned : at];
  }
  return kernel;
}

// Colour counts as its gray, and a transparent pixel as zero.
void read_plane(const ImageFile& image, Index index, double* taps) {
  const Page page = image.page(index);
  const Array pixels({DType::uint8, {page.bytes()}});
  image.rows(index)(0, page.height, rows_at(pixels.data<std::byte>(), 0, page.row_bytes()));
  const double weights[] = {kBt601.red, kBt601.green, kBt601.blue};
  std::vector<double> values(static_cast<std::size_t>(page.height * page.width));
  for (Index channel = 0; channel < page.channels; ++channel) {
    decode(page, pixels.data<std::byte>(), channel, values.data(), std::ssize(values));
    const double opaque = opaque_in(page.sample);
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (channel == page.alpha) {
        taps[at] *= values[at] / opaque;
      } else {
        taps[at] += values[at] * (page.colour == Colour::rgb ? weights[channel] : 1);
      }
    }
  }
}

Kernel image_kernel(InputFile& file) {
  const std::unique_ptr<ImageFile> image =
      open_image(file, {.wants_colours = true, .volume = true});
  const Page page = image->page(0);
  const Index planes = image->pages();
  // tifffile saves an array of three or four planes so, unless it is told otherwise.
  if (file.format() == Format::tiff && page.channels > 1 && is_float(page.sample))
    throw Error("is this kernel's third axis colours or planes? Save it in gray pages, or as .npy");
  if (page.has_bands())
    throw Error("a kernel must be gray or RGB, not " + std::to_string(page.channels) + " bands");
  if (planes > 1 && depth_of(*image).length != planes)
    throw Error("a kernel must be one volume, not several channels or times");
  Kernel kernel = kernel_of_size(planes, page.height, page.width);
  for (Index plane = 0; plane < planes; ++plane)
    read_plane(*image, plane, &kernel.taps[plane * page.height * page.width]);
  return kernel;
}

Kernel text_kernel(const InputFile& file) {
  if (file.size() > kMostTextBytes) throw Error("a kernel's text may have at most 64 MiB");
  return parse_kernel_text(file.read(0, file.size()));
}

Kernel file_kernel(const std::string& path) {
  InputFile file(path);
  Kernel kernel =
      file.format() == Format::npy
          ? array_kernel(NpyReader(std::move(file)), path)
          : naming(path, [&] { return file.format() ? image_kernel(file) : text_kernel(file); });
  const auto is_finite = [](double tap) { return std::isfinite(tap); };
  if (!std::all_of(kernel.taps.begin(), kernel.taps.end(), is_finite))
    throw Error(path + ": the kernel has a tap that is NaN or infinite");
  return kernel;
}

// A mistyped name should be reported as a missing file, not as a bad table.
bool looks_like_file_name(const std::string& text) {
  if (text.empty() || text.find('\n') != std::string::npos) return false;
  const auto is_letter = [](unsigned char letter) { return std::isalpha(letter) != 0; };
  const std::string extension = std::filesystem::path(text).extension();
  if (extension.size() > 2 && std::all_of(extension.begin() + 1, extension.end(), is_letter))
    return true;
  return text.find_first_of(" \t,;[({") == std::string::npos &&
         text.find_first_not_of("0123456789+-./eE") != std::string::npos;
}

}  // namespace

Kernel load_kernel(const std::string& flag, const std::string& argument) {
  std::error_code ignored;
  if (argument == "-" || std::filesystem::exists(argument, ignored)) return file_kernel(argument);
  try {
    if (argument.find('\n') != std::string::npos) return parse_kernel_text(argument);
    if (std::optional<Kernel> shape = parse_kernel_shape(argument)) return std::move(*shape);
    if (!looks_like_file_name(argument)) return parse_kernel_text(argument);
    if (argument.find_first_of("./") == std::string::npos) {
      throw ValueError("\"" + printable(argument) +
                       "\" is no file, table or shape; the shapes are " + kShapes);
    }
  } catch (const ValueError& error) {
    throw UsageError(flag + ": " + error.what());
  }
  return file_kernel(argument);
}

}  // namespace faltung::cli
