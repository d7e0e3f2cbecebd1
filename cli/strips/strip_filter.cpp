#include "strips/strip_filter.h"

#include <faltung/geometry.h>

#include <algorithm>

#include "formats/samples.h"

namespace faltung::cli {
namespace {

// A tile of this many pixels and its result fit a core's second-level cache.
constexpr Index kTilePixels = Index{1} << 16;
// A tile works through its halo too, which then adds an eighth.
constexpr Index kColsPerHaloCol = 8;
constexpr Index kUsualTileRows = 256;
// With the largest kernels, memory matters more than that.
constexpr Index kMostTileCols = 4096;

constexpr Index kRowsAhead = 2;

constexpr Index kOutside = -1;

// A tile's rows lie far apart, where the processor does not foresee them.
void prefetch(const std::byte* start, Index bytes) {
  constexpr Index kCacheLine = 64;
  for (Index at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(start + at);
}

Index tile_cols(Index width, Index rows, Index halo) {
  const Index most = std::min(std::max(kTilePixels / rows, kColsPerHaloCol * halo), kMostTileCols);
  return divide_up(width, divide_up(width, most));
}

template <class Real>
class StripFilter {
 public:
  StripFilter(const PageJob& job, const Taps& taps, Border border)
      : job_(job),
        page_(job_.from),
        read_(job.file.rows(job.index)),
        halo_(taps.halo()),
        anchor_(taps.anchor()),
        border_(border),
        reach_((halo_.rows + 1) / 2),
        rows_(
            strip_rows(std::max(page_.row_bytes(), job.to.row_bytes()), page_.height, halo_.rows)),
        tile_rows_(std::min(rows_, std::max(kUsualTileRows, kRowsPerHaloRow * halo_.rows))),
        tile_cols_(tile_cols(page_.width, tile_rows_, halo_.cols)),
        ring_(page_, std::min(2 * (rows_ + reach_), page_.height)) {
    const Index workers = std::min<Index>(job.threads, tiles_in(rows_) * page_.channels);
    workers_.reserve(workers);
    while (std::ssize(workers_) < workers)
      workers_.emplace_back(taps, Size{1, tile_rows_, tile_cols_});
  }

  Index rows() const { return rows_; }

  // As Strips::Make, for strips of rows().
  void make(Index first, Index count, std::byte* to) {
    if (first == 0) {
      const bool reaches_past = reach_ > 0 && rows_ + reach_ < page_.height;
      if (border_ == Border::wrap && reaches_past) read_ends();
      read_until(rows_ + reach_);
    } else {
      reading_.get();
    }
    const bool is_last = first + count == page_.height;
    if (!is_last)
      reading_ =
          in_background(job_.threads, [this, first] { read_until(first + 2 * rows_ + reach_); });
    share_tiles(first, count, to);
  }

 private:
  struct Tile {
    Index top;
    Index left;
    Size size;
    std::byte* to;  // Its first pixel in the output.
  };

  Index tiles_in(Index rows) const {
    return divide_up(rows, tile_rows_) * divide_up(page_.width, tile_cols_);
  }

  // The first strip wraps round to the last rows, which takes a pass of its own through the file.
  void read_ends() {
    const RowReader again = job_.file.rows(job_.index);
    again(0, reach_, std::cref(top_.emplace(page_, reach_)));
    const Index start = page_.height - reach_;
    (start < reach_ ? job_.file.rows(job_.index) : again)(
        start, reach_, std::cref(bottom_.emplace(page_, reach_)));
  }

  void read_until(Index end) {
    end = std::min(end, page_.height);
    if (end <= rows_read_) return;
    read_(rows_read_, end - rows_read_, std::cref(ring_));
    rows_read_ = end;
  }

  // Null for a row of zeros.
  const std::byte* source_row(Index row) const {
    const Index source = border_source(row, page_.height, border_);
    if (source == kOutside) return nullptr;
    if (top_ && row >= page_.height) return (*top_)(source);
    if (bottom_ && row < 0) return (*bottom_)(source);
    return ring_(source);
  }

  void gather(const Tile& tile, Index channel, Real* to) const {
    const Index left = tile.left - anchor_.cols;
    const Index cols = tile.size.cols + halo_.cols;
    const Index rows = tile.size.rows + halo_.rows;
    const Index top = tile.top - anchor_.rows;
    const Index begin = std::max<Index>(0, left) * page_.pixel_bytes();
    const Index end = std::min(left + cols, page_.width) * page_.pixel_bytes();
    for (Index row = 0; row < rows; ++row, to += cols) {
      const std::byte* later =
          row + kRowsAhead < rows ? source_row(top + row + kRowsAhead) : nullptr;
      if (later != nullptr) prefetch(later + begin, end - begin);
      gather_row(page_, source_row(top + row), channel, left, cols, border_, to);
    }
  }

  void run(const Tile& tile, Index first_channel, Index channels, TileFilter<Real>& worker) const {
    const Index row_bytes = job_.to.row_bytes();
    const auto [planes, rows, cols] = tile.size;
    if (page_.alpha) {
      gather(tile, *page_.alpha, worker.input());
      worker.set_alpha(tile.size, opaque_in(page_.sample));
    }
    Index clipped = 0;
    for (Index channel = first_channel; channel < first_channel + channels; ++channel) {
      if (channel == page_.alpha) {
        for (Index row = 0; row < rows; ++row)
          copy_alpha(page_, ring_(tile.top + row) + tile.left * page_.pixel_bytes(), job_.to,
                     tile.to + row * row_bytes, cols);
        continue;
      }
      gather(tile, channel, worker.input());
      Real* sums = worker.run(tile.size);
      for (Index row = 0; row < rows; ++row) {
        if (row + kRowsAhead < rows)
          prefetch(tile.to + (row + kRowsAhead) * row_bytes, cols * job_.to.pixel_bytes());
        clipped += encode(job_.to, sums + row * cols, tile.to + row * row_bytes, channel, cols);
      }
    }
    if (!page_.mask) job_.clipped += clipped;
  }

  void share_tiles(Index first, Index count, std::byte* to) {
    // A thread takes all channels of a tile where it can, as they share cache lines and alpha.
    const Index tiles = tiles_in(count);
    const Index columns = divide_up(page_.width, tile_cols_);
    const Index batch = page_.alpha || tiles >= 2 * std::ssize(workers_) ? page_.channels : 1;
    std::atomic<Index> next = 0;
    const auto work = [&](TileFilter<Real>& worker) {
      for (Index task = 0; (task = next.fetch_add(batch)) < tiles * page_.channels;) {
        const Index tile = task / page_.channels;
        const Index top = tile / columns * tile_rows_;
        const Index left = tile % columns * tile_cols_;
        const Size size{1, std::min(tile_rows_, count - top),
                        std::min(tile_cols_, page_.width - left)};
        run({first + top, left, size, to + (top * page_.width + left) * job_.to.pixel_bytes()},
            task % page_.channels, batch, worker);
      }
    };
    std::vector<std::future<void>> helpers;
    helpers.reserve(workers_.size());
    for (std::size_t worker = 1; worker < workers_.size(); ++worker)
      helpers.push_back(in_background(job_.threads, [&, worker] { work(workers_[worker]); }));
    work(workers_[0]);
    for (std::future<void>& helper : helpers) helper.get();
  }

  PageJob job_;
  const Page& page_;
  RowReader read_;
  Size halo_;
  Size anchor_;
  Border border_;
  Index reach_;  // Rows above and below a strip that it may need.
  Index rows_;
  Index tile_rows_;
  Index tile_cols_;
  RowRing ring_;
  std::optional<RowRing> top_;  // With `wrap`, the reach_ rows at either end.
  std::optional<RowRing> bottom_;
  Index rows_read_ = 0;
  std::vector<TileFilter<Real>> workers_;
  std::future<void> reading_;  // Last, so that it is waited for before the ring is destroyed.
};

template <class Real>
std::unique_ptr<Strips> strips_in(const PageJob& job, const Taps& taps, Border border) {
  const auto filter = std::make_shared<StripFilter<Real>>(job, taps, border);
  return std::make_unique<Strips>(job.to, filter->rows(), job.threads,
                                  std::bind_front(&StripFilter<Real>::make, filter));
}

}  // namespace

std::unique_ptr<Strips> filter_strips(const PageJob& job, const Taps& taps, Border border) {
  const bool single = taps.real_type(job.from, job.to) == DType::float32;
  return single ? strips_in<float>(job, taps, border) : strips_in<double>(job, taps, border);
}

}  // namespace faltung::cli
