#include "strips/strips.h"

#include <faltung/error.h>

#include <algorithm>
#include <utility>

namespace faltung::cli {
namespace {

// About four strips are held at once: two of the input and two of the output.
constexpr Index kMostStripBytes = Index{96} << 20;
// Enough work to pay for starting its threads, for which libvips makes new buffers.
constexpr Index kLeastStripBytes = Index{8} << 20;
constexpr Index kLeastRows = 16;
constexpr Index kUsualRows = 256;
// Each strip works through its halo anew, which then adds a quarter.
constexpr Index kRowsPerHaloRow = 4;

}  // namespace

Index strip_rows(const ImageShape& shape, Index halo) {
  const Index wanted =
      std::max(std::min(kLeastStripBytes / shape.row_bytes(), kUsualRows), kRowsPerHaloRow * halo);
  const Index allowed = std::min(wanted, kMostStripBytes / shape.row_bytes());
  return std::min(std::max(allowed, kLeastRows), shape.height);
}

std::future<void> in_background(int threads, std::function<void()> work) {
  return std::async(threads > 1 ? std::launch::async : std::launch::deferred, std::move(work));
}

Strips::Strips(const ImageShape& shape, Index rows, int threads, Make make)
    : height_(shape.height),
      rows_(rows),
      threads_(threads),
      make_(std::move(make)),
      ring_(shape, std::min(2 * rows, shape.height)) {
  start_next();
}

void Strips::start_next() {
  next_ = in_background(threads_, [this, first = ready_] {
    make_(first, std::min(rows_, height_ - first), ring_(first));
  });
}

const std::byte* Strips::row(Index row) {
  while (row >= ready_) {
    if (!next_.valid()) throw Error("a row was asked for after its strip had failed");
    next_.get();
    ready_ += rows_;
    if (ready_ < height_) start_next();
  }
  if (row < ready_ - rows_) throw Error("the encoder asked for rows out of order");
  return ring_(row);
}

}  // namespace faltung::cli
