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
// A page of this size is one strip.
constexpr Index kSmallPageBytes = Index{2} << 20;
constexpr Index kMostPagesAhead = 32;

}  // namespace

Index strip_rows(Index row_bytes, Index height, Index halo) {
  if (row_bytes * height <= kSmallPageBytes) return height;
  const Index wanted =
      std::max(std::min(kLeastStripBytes / row_bytes, kUsualRows), kRowsPerHaloRow * halo);
  const Index allowed = std::min(std::max(wanted, kLeastRows), kMostStripBytes / row_bytes);
  return std::clamp<Index>(allowed, 1, height);
}

Depth volume_depth(const StackJob& job) {
  const Depth depth = depth_of(job.file);
  if (const Index channels = job.from(0).channels; depth.length == 1) {
    throw Error("the kernel has three axes, but the image has only one plane along its depth" +
                (channels > 1 ? ", with " + std::to_string(channels) +
                                    " channels; if those are planes, save them as gray pages, or "
                                    "give --channel-axis for an array"
                              : ""));
  }
  for (Index index = 1; index < job.file.pages(); ++index) {
    if (job.to(index).sample != job.to(0).sample)
      throw Error("the pages would be written in different types; choose one with --type");
  }
  return depth;
}

std::future<void> in_background(int threads, std::function<void()> work) {
  return std::async(threads > 1 ? std::launch::async : std::launch::deferred, std::move(work));
}

Strips::Strips(const Page& page, Index rows, int threads, Make make)
    : height_(page.height),
      rows_(rows),
      threads_(threads),
      make_(std::move(make)),
      ring_(page, std::min(2 * rows, page.height)) {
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

void PageQueue::start_ahead() {
  const Index pages = job_.file.pages();
  const Index most = std::min<Index>(job_.threads + 1, kMostPagesAhead);
  for (Index index = current_ + 1 + std::ssize(ahead_);
       job_.threads > 1 && index < pages && pages > 1 && std::ssize(ahead_) < most &&
       std::max(job_.from(index).bytes(), job_.to(index).bytes()) <= kSmallPageBytes;
       ++index) {
    ahead_.push_back(std::async(std::launch::async, [this, index] {
      std::unique_ptr<Strips> strips = start_(job_.of_page(index, 1));
      strips->row(0);
      return strips;
    }));
  }
}

const std::byte* PageQueue::row(Index index, Index row) {
  if (index != current_) {
    strips_.reset();
    start_ahead();
    strips_ = ahead_.empty() ? start_(job_.of_page(index, job_.threads)) : ahead_.front().get();
    if (!ahead_.empty()) ahead_.pop_front();
    current_ = index;
    start_ahead();
  }
  return strips_->row(row);
}

}  // namespace faltung::cli
