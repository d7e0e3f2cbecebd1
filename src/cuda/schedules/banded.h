// The direct sum of halves on tensor cores: one launch, and no workspace.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cuda/kernels/banded.cuh"
#include "cuda/schedules/direct_tiles.h"

namespace faltung::cuda {

class Banded {
 public:
  explicit Banded(const Problem& problem) : tiles_(problem, {kBandedPixels, 1}, kBandedRows) {}

  static std::vector<Banded> choices(const Problem& problem) {
    constexpr double kMostRows = 400;  // Each takes a few additions to one running sum.
    const DType input = problem.input_type();
    if ((input != DType::float16 && input != DType::bfloat16) || sums_in_float64(problem))
      return {};
    const Banded banded(problem);
    if (banded.kernel_rows() > kMostRows) return {};
    return {banded};
  }

  std::string detail() const { return "tiles of " + tiles_.size() + ", banded products of halves"; }
  static std::size_t workspace_bytes() { return 0; }

  // Priced for taps that were halves. Others take up to three times the products.
  template <class Launch>
  void enqueue(const Operands& operands, std::byte* /*workspace*/, Launch& launch) const {
    const Tiles& tiles = tiles_.tiles();
    const Grid grid = tiles_.grid();
    const double threads = real(grid.blocks) * kWarp;
    const double rows = threads * kernel_rows();
    const Index blocks = ceil_div(tiles.cols.tile_outputs(), 8);
    const Index parts = ceil_div(tiles.cols.taps() + 7, 8);
    const double products = real(blocks) * real(parts + 1) / 2;
    Work work = tiles_.work();
    work.name = "banded sum";
    work.instructions = rows * 4 * kBandedBlocks;
    work.shared_bytes =
        rows * 4 * real(2 * (blocks + parts) + kBandParts + 2) + 2 * work.cached_bytes;
    work.issued = rows * code::kBandedRow + threads * tiles_.issued_around_sums();
    work.tensor_terms = rows * products * (16 * 8 * 16) / kWarp / 2;
    launch(sum_banded, grid, tiles_.args(operands), work);
  }

 private:
  double kernel_rows() const {
    return real(tiles_.tiles().terms()) * real(tiles_.tiles().rows.taps());
  }

  DirectTiles tiles_;
};

}  // namespace faltung::cuda
