#include "strips/slab_filter.h"

#include <faltung/geometry.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "formats/samples.h"

namespace faltung::cli {
namespace {

constexpr Index kMostHeldBytes = Index{1100} << 20;  // Unless the kernel's depth alone needs more.
constexpr Index kMostTileBytes = Index{100} << 20;   // Of all workers.
constexpr Index kPlanesPerHaloPlane = 6;
constexpr Index kLeastSide = 128;
constexpr Index kSidePerHalo = 6;

Index even_part(Index total, Index most) {
  return divide_up(total, divide_up(total, std::clamp<Index>(most, 1, total)));
}

// Calls work(task, worker) for each task.
void share(Index tasks, Index workers, const std::function<void(Index, Index)>& work) {
  std::atomic<Index> next = 0;
  const auto take_turns = [&](Index worker) {
    for (Index task = 0; (task = next++) < tasks;) work(task, worker);
  };
  std::vector<std::future<void>> helpers;
  for (Index worker = 1; worker < std::min(workers, tasks); ++worker)
    helpers.push_back(std::async(std::launch::async, take_turns, worker));
  take_turns(0);
  for (std::future<void>& helper : helpers) helper.get();
}

template <class Real>
class SlabFilter {
 public:
  SlabFilter(const StackJob& job, const Taps& taps, Border border, Depth depth)
      : job_(job),
        page_(job.from(0)),
        halo_(taps.halo()),
        anchor_(taps.anchor()),
        border_(border),
        depth_(depth),
        tile_(tile_size()),
        results_({DType::uint8, {tile_.planes * depth.step, job.to(0).bytes()}}) {
    const Index bytes = (tile_ + halo_).count() * Index{sizeof(Real)};
    const Index workers = std::clamp<Index>(kMostTileBytes / bytes / 2, 1,
                                            std::min<Index>(job.threads, tiles() * depth.step));
    workers_.reserve(workers);
    while (std::ssize(workers_) < workers)
      workers_.emplace_back(taps, tile_, static_cast<int>(job.threads / workers));
  }

  const std::byte* row(Index index, Index row) {
    if (index >= first_ + std::ssize(outputs_)) make_slab(index);
    return result(index - first_, row);
  }

 private:
  struct Held {
    Page page;
    Array pixels;
  };

  Size tile_size() const {
    const Index room = kMostHeldBytes / depth_.step;
    const Index fitting =
        (room - halo_.planes * page_.bytes()) / (page_.bytes() + job_.to(0).bytes());
    const Index planes = even_part(depth_.length, std::min(kPlanesPerHaloPlane * halo_.planes,
                                                           std::max(fitting, halo_.planes / 8)));
    const double side = std::sqrt(kMostTileBytes / Index{sizeof(Real)} / (planes + halo_.planes));
    const auto part = [&](Index length, Index halo) {
      return even_part(length,
                       std::min(std::max(kLeastSide, kSidePerHalo * halo),
                                std::max({halo, kLeastSide / 8, static_cast<Index>(side) - halo})));
    };
    return {planes, part(page_.height, halo_.rows), part(page_.width, halo_.cols)};
  }

  Index tiles() const {
    return divide_up(page_.height, tile_.rows) * divide_up(page_.width, tile_.cols);
  }

  std::byte* result(Index page, Index row) const {
    const Page& to = outputs_[page];
    return results_.template data<std::byte>() + page * to.bytes() + row * to.row_bytes();
  }

  // The page at some distance along the depth from another, or -1 for zeros.
  Index source_page(Index index, Index distance) const {
    const Index plane = index / depth_.step % depth_.length;
    const Index source = border_source(plane + distance, depth_.length, border_);
    return source < 0 ? -1 : index + (source - plane) * depth_.step;
  }

  // Volumes whose pages take turns in the file are made together.
  void make_slab(Index first) {
    const Index planes =
        std::min(tile_.planes, depth_.length - first / depth_.step % depth_.length);
    first_ = first;
    outputs_.clear();
    for (Index page = 0; page < planes * depth_.step; ++page)
      outputs_.push_back(job_.to(first + page));
    read_pages(planes);
    const Index across = divide_up(page_.width, tile_.cols);
    share(tiles() * depth_.step, std::ssize(workers_), [&](Index task, Index worker) {
      const Index top = task % tiles() / across * tile_.rows;
      const Index left = task % across * tile_.cols;
      run(task / tiles(), top, left,
          {planes, std::min(tile_.rows, page_.height - top),
           std::min(tile_.cols, page_.width - left)},
          workers_[worker]);
    });
  }

  void read_pages(Index planes) {
    std::set<Index> wanted;
    for (Index page = 0; page < (planes + halo_.planes) * depth_.step; ++page)
      wanted.insert(source_page(first_ + page % depth_.step, page / depth_.step - anchor_.planes));
    wanted.erase(-1);
    std::vector<Array> spare;
    for (auto each = held_.begin(); each != held_.end();) {
      if (wanted.erase(each->first) > 0) {
        ++each;
      } else {
        spare.push_back(std::move(held_.extract(each++).mapped().pixels));
      }
    }
    const std::vector<Index> missing(wanted.begin(), wanted.end());
    for (const Index index : missing) {
      if (spare.empty()) spare.emplace_back(Layout(DType::uint8, {page_.bytes()}));
      held_.emplace(index, Held{job_.from(index), std::move(spare.back())});
      spare.pop_back();
    }
    share(std::ssize(missing), job_.threads, [&](Index task, Index /*worker*/) {
      std::byte* const pixels = held_.at(missing[task]).pixels.template data<std::byte>();
      job_.file.rows(missing[task])(0, page_.height, rows_at(pixels, 0, page_.row_bytes()));
    });
  }

  const std::byte* pixels_of(const Held& held, Index row) const {
    const Index source = border_source(row, page_.height, border_);
    return source < 0 ? nullptr
                      : held.pixels.template data<std::byte>() + source * page_.row_bytes();
  }

  void run(Index volume, Index top, Index left, Size size, TileFilter<Real>& worker) const {
    const Size whole = size + halo_;
    const Index helpers = job_.threads / std::ssize(workers_);
    const auto gather = [&](Index channel) {
      share(whole.planes, helpers, [&](Index plane, Index /*helper*/) {
        const Index index = source_page(first_ + volume, plane - anchor_.planes);
        const Held* const held = index < 0 ? nullptr : &held_.at(index);
        for (Index row = 0; row < whole.rows; ++row) {
          gather_row(held == nullptr ? page_ : held->page,
                     held == nullptr ? nullptr : pixels_of(*held, top + row - anchor_.rows),
                     channel, left - anchor_.cols, whole.cols, border_,
                     worker.input() + (plane * whole.rows + row) * whole.cols);
        }
      });
    };
    if (page_.alpha) {
      gather(*page_.alpha);
      worker.set_alpha(size, opaque_in(page_.sample));
    }
    for (Index channel = 0; channel < page_.channels; ++channel) {
      Real* sums = nullptr;
      if (channel != page_.alpha) {
        gather(channel);
        sums = worker.run(size);
      }
      share(size.planes, helpers, [&](Index plane, Index /*helper*/) {
        const Index page = plane * depth_.step + volume;
        const Page& to = outputs_[page];
        const Held& own = held_.at(first_ + page);
        Index clipped = 0;
        for (Index row = 0; row < size.rows; ++row) {
          std::byte* const target = result(page, top + row) + left * to.pixel_bytes();
          if (sums == nullptr) {
            copy_alpha(own.page, pixels_of(own, top + row) + left * page_.pixel_bytes(), to, target,
                       size.cols);
          } else {
            clipped += encode(to, sums + (plane * size.rows + row) * size.cols, target, channel,
                              size.cols);
          }
        }
        job_.clipped += clipped;
      });
    }
  }

  StackJob job_;
  Page page_;  // All are alike.
  Size halo_;
  Size anchor_;
  Border border_;
  Depth depth_;
  Size tile_;
  Array results_;
  std::vector<TileFilter<Real>> workers_;
  std::map<Index, Held> held_;
  Index first_ = 0;            // The current slab's first page,
  std::vector<Page> outputs_;  // and all of them.
};

template <class Real>
StackRows slabs_in(const StackJob& job, const Taps& taps, Border border, Depth depth) {
  return std::bind_front(&SlabFilter<Real>::row,
                         std::make_shared<SlabFilter<Real>>(job, taps, border, depth));
}

}  // namespace

StackRows filter_slabs(const StackJob& job, const Taps& taps, Border border) {
  const Depth depth = volume_depth(job);
  bool single = true;
  for (Index index = 0; index < job.file.pages(); ++index) {
    single = single && taps.real_type(job.from(index), job.to(index)) == DType::float32;
  }
  return single ? slabs_in<float>(job, taps, border, depth)
                : slabs_in<double>(job, taps, border, depth);
}

}  // namespace faltung::cli
