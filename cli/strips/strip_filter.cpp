#include "strips/strip_filter.h"

#include <faltung/error.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace faltung::cli {
namespace {

// A tile of this many pixels and its result fit a core's second-level cache.
constexpr Index kTilePixels = Index{1} << 16;
// A tile works through its halo too, which then adds an eighth.
constexpr Index kColsPerHaloCol = 8;
// With the largest kernels, memory matters more than that.
constexpr Index kMostTileCols = 4096;
constexpr std::size_t kWorkspacePerThread = std::size_t{256} << 20;

constexpr Index kOutside = -1;

// Which of `size` pixels fills position `at`.
Index inside(Index at, Index size, Border border) {
  if (at >= 0 && at < size) return at;
  if (border == Border::zeros) return kOutside;
  if (border == Border::edge || size == 1) return std::clamp<Index>(at, 0, size - 1);
  const auto modulo = [&](Index period) { return (at % period + period) % period; };
  if (border == Border::wrap) return modulo(size);
  const Index repeated = border == Border::symmetric ? 1 : 0;
  const Index period = 2 * (size - 1 + repeated);
  const Index phase = modulo(period);
  return phase < size ? phase : period - phase - repeated;
}

DType real_type(Sample sample) {
  return with_type(sample, []<class T>(T) { return dtype_of<RealFor<T>>(); });
}

Filter filter_for(const Kernel& kernel, DType dtype) {
  const Conv2dOptions options{.threads = 1, .max_workspace = kWorkspacePerThread};
  const Dims shape{kernel.rows, kernel.cols};
  if (dtype == DType::float64) return Filter(ConstView(kernel.taps.data(), shape), options);
  const std::vector<float> taps(kernel.taps.begin(), kernel.taps.end());
  if (std::any_of(taps.begin(), taps.end(), [](float tap) { return std::isinf(tap); }))
    throw Error("a tap of the kernel is too large for float32, in which this image is filtered");
  return Filter(ConstView(taps.data(), shape), options);
}

Index divide_up(Index total, Index part) { return (total + part - 1) / part; }

Index tile_cols(Index width, Index rows, Index halo) {
  const Index most = std::min(std::max(kTilePixels / rows, kColsPerHaloCol * halo), kMostTileCols);
  return divide_up(width, divide_up(width, most));
}

// The loops with one channel are apart so that the compiler gives them vector instructions.
template <class T>
void widen(const T* from, Index step, RealFor<T>* to, Index count) {
  if (step == 1) {
    std::copy_n(from, count, to);
  } else {
    for (Index i = 0; i < count; ++i) to[i] = from[i * step];
  }
}

template <class T>
void narrow(const RealFor<T>* from, T* to, Index step, Index count) {
  if (step == 1) {
    for (Index i = 0; i < count; ++i) to[i] = to_sample<T>(from[i]);
    return;
  }
  constexpr Index kBatch = 256;
  T batch[kBatch];
  for (Index done = 0; done < count; done += kBatch) {
    const Index size = std::min(kBatch, count - done);
    narrow<T>(from + done, batch, 1, size);
    for (Index i = 0; i < size; ++i) to[(done + i) * step] = batch[i];
  }
}

}  // namespace

StripFilter::StripFilter(const ImageReader& image, const Kernel& kernel, Pair anchor, Border border,
                         int threads)
    : image_(image),
      shape_(image.shape()),
      halo_(kernel.rows - 1, kernel.cols - 1),
      anchor_(anchor),
      border_(border),
      threads_(threads),
      filter_(filter_for(kernel, real_type(shape_.sample))),
      reach_(kernel.rows / 2),
      rows_(strip_rows(shape_, halo_.height)),
      tile_cols_(tile_cols(shape_.width, rows_, halo_.width)),
      ring_(shape_, std::min(2 * (rows_ + reach_), shape_.height)) {
  const DType real = real_type(shape_.sample);
  const Index tiles = divide_up(shape_.width, tile_cols_) * shape_.colour_channels();
  for (Index worker = 0; worker < std::min<Index>(threads, tiles); ++worker) {
    scratch_.push_back({Array({real, {rows_ + halo_.height, tile_cols_ + halo_.width}}),
                        Array({real, {rows_, tile_cols_}})});
  }
}

// The first strip wraps round to the last rows, which takes a pass of its own through the file.
void StripFilter::read_ends() {
  const ImageReader again = image_.reopened();
  again.read(0, reach_, std::cref(top_.emplace(shape_, reach_)));
  again.read(shape_.height - reach_, reach_, std::cref(bottom_.emplace(shape_, reach_)));
}

void StripFilter::read_until(Index end) {
  end = std::min(end, shape_.height);
  if (end <= rows_read_) return;
  image_.read(rows_read_, end - rows_read_, std::cref(ring_));
  rows_read_ = end;
}

// Null for a row of zeros.
const std::byte* StripFilter::source_row(Index row) const {
  const Index source = inside(row, shape_.height, border_);
  if (source == kOutside) return nullptr;
  if (top_ && row >= shape_.height) return (*top_)(source);
  if (bottom_ && row < 0) return (*bottom_)(source);
  return ring_(source);
}

template <class T>
void StripFilter::gather(const Tile& tile, RealFor<T>* to) const {
  const Index left = tile.left - anchor_.width;
  const Index cols = tile.cols + halo_.width;
  // The columns from `begin` to `end` are the image's own, and the others its border.
  const Index begin = std::max<Index>(0, -left);
  const Index end = std::min(cols, shape_.width - left);
  const Index step = shape_.channels;
  for (Index row = 0; row < tile.rows + halo_.height; ++row, to += cols) {
    const std::byte* pixels = source_row(tile.top - anchor_.height + row);
    if (pixels == nullptr) {
      std::fill_n(to, cols, 0);
      continue;
    }
    const T* from = reinterpret_cast<const T*>(pixels) + tile.channel;
    const auto fill_border = [&](Index col) {
      const Index source = inside(left + col, shape_.width, border_);
      to[col] = source == kOutside ? 0 : from[source * step];
    };
    for (Index col = 0; col < begin; ++col) fill_border(col);
    widen(from + (left + begin) * step, step, to + begin, end - begin);
    for (Index col = end; col < cols; ++col) fill_border(col);
  }
}

template <class T>
void StripFilter::run(const Tile& tile, const Scratch& scratch, std::byte* strip) const {
  auto* input = scratch.input.data<RealFor<T>>();
  auto* output = scratch.output.data<RealFor<T>>();
  gather<T>(tile, input);
  filter_(ConstView(input, {tile.rows + halo_.height, tile.cols + halo_.width}),
          View(output, {tile.rows, tile.cols}));

  const Index step = shape_.channels;
  const Index offset = tile.left * step + tile.channel;
  // The last colour channel's tile brings the alpha beside it along.
  const bool copies_alpha = shape_.alpha && tile.channel == step - 2;
  for (Index row = 0; row < tile.rows; ++row) {
    T* to = reinterpret_cast<T*>(strip) + row * shape_.row_samples() + offset;
    narrow<T>(output + row * tile.cols, to, step, tile.cols);
    if (!copies_alpha) continue;
    const T* from = reinterpret_cast<const T*>(ring_(tile.top + row)) + offset;
    for (Index at = 1; at < tile.cols * step; at += step) to[at] = from[at];
  }
}

void StripFilter::make(Index first, Index count, std::byte* to) {
  if (first == 0) {
    const bool reaches_past = reach_ > 0 && rows_ + reach_ < shape_.height;
    if (border_ == Border::wrap && reaches_past) read_ends();
    read_until(rows_ + reach_);
  } else {
    reading_.get();
  }
  reading_ = in_background(threads_, [this, first] { read_until(first + 2 * rows_ + reach_); });

  // A thread takes all channels of a tile where it can, as they share cache lines.
  const Index channels = shape_.colour_channels();
  const Index columns = divide_up(shape_.width, tile_cols_);
  const Index batch = columns >= 2 * std::ssize(scratch_) ? channels : 1;
  std::atomic<Index> next = 0;
  const auto work = [&](const Scratch& scratch) {
    for (Index start = 0; (start = next.fetch_add(batch)) < columns * channels;) {
      for (Index task = start; task < start + batch; ++task) {
        const Index left = task / channels * tile_cols_;
        const Tile tile{first, count, left, std::min(tile_cols_, shape_.width - left),
                        task % channels};
        with_type(shape_.sample, [&]<class T>(T) { run<T>(tile, scratch, to); });
      }
    }
  };
  std::vector<std::future<void>> helpers;
  helpers.reserve(scratch_.size());
  for (std::size_t worker = 1; worker < scratch_.size(); ++worker)
    helpers.push_back(in_background(threads_, [&, worker] { work(scratch_[worker]); }));
  work(scratch_[0]);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace faltung::cli
