// The direct sum: one launch, and no workspace.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cuda/schedules/direct_tiles.h"

namespace faltung::cuda {

class Direct {
 public:
  Direct(const Problem& problem, DirectShare share) : tiles_(problem, share) {}

  static std::vector<Direct> choices(const Problem& problem) {
    if (sums_in_float64(problem)) return {{problem, kShortShare}, {problem, kWideShareOfDoubles}};
    return {{problem, kLongShare}, {problem, kShortShare}, {problem, kWideShare}};
  }

  std::string detail() const {
    return "tiles of " + tiles_.size() +
           (tiles_.share().channels > 1 ? ", several output channels a thread"
                                        : ", one output channel a thread");
  }
  static std::size_t workspace_bytes() { return 0; }

  template <class Launch>
  void enqueue(const Operands& operands, std::byte* /*workspace*/, Launch& launch) const {
    launch(kernel(), tiles_.grid(), tiles_.args(operands), tiles_.work());
  }

 private:
  using Kernel = void (*)(DirectArgs);

  Kernel kernel() const {
    const bool wide = tiles_.share().channels > 1;
    if (sums_in_float64(tiles_.problem())) {
      return wide ? sum_directly<double, kWideShareOfDoubles.pixels, kWideShareOfDoubles.channels>
                  : sum_directly<double, kShortShare.pixels, 1>;
    }
    if (wide) return sum_directly<float, kWideShare.pixels, kWideShare.channels>;
    return tiles_.share().pixels == kLongShare.pixels ? sum_directly<float, kLongShare.pixels, 1>
                                                      : sum_directly<float, kShortShare.pixels, 1>;
  }

  DirectTiles tiles_;
};

}  // namespace faltung::cuda
