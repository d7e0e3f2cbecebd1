// Stores a tile's outputs, and judges each on the way. One is good if any lower bound of its S is
// enough for the tile's error: its own magnitude, its tally, or the terms of the filter's
// witnesses.
#pragma once

#include "cuda/kernels/guard/notes.cuh"
#include "cuda/kernels/guard/tally.cuh"

namespace faltung::cuda {

inline constexpr int kWitnessesAtOnce = 4;

// What a block knows of its tile's error, beside the sums.
template <class T>
struct Evidence {
  Index tile = 0;
  Mark inputs;
  T gain = -1;                   // The filter's largest at any frequency, if that is known.
  const float* tally = nullptr;  // The tile's [row][col].
  float core = 0;                // A tally that holds for all of them.
};

template <class T>
struct Verdict {
  T least = 0;  // As in Guard.
  bool rounds = false;
  float least_tally = HUGE_VALF;
};

template <class T>
__device__ __forceinline__ Verdict<T> verdict_on(const Guard& guard, const FilterNote& note,
                                                 const Evidence<T>& evidence, T largest_sum) {
  constexpr Arithmetic kArithmetic(dtype_of<T>());
  const T peak = size_from<T>(evidence.inputs.largest);
  if (!(peak <= note.ceiling)) return {std::numeric_limits<T>::quiet_NaN()};
  if (peak == 0 || note.size.total == 0) return {};  // Zeros transform exactly.
  // No sum exceeds the largest input times the filter's total, and so these are moderate.
  const auto over_norm = [&](double size) {
    return static_cast<float>(fmin(size, note.size.total) * note.over_norm);
  };
  const float of_peak = over_norm(largest_sum / peak);
  const float of_gain = over_norm(evidence.gain < 0 ? note.size.total : evidence.gain);
  const float by_peak = static_cast<float>(guard.smear.peak) * of_peak;
  const float by_gain = static_cast<float>(guard.smear.gain) * of_gain;
  const auto by_norm = static_cast<float>(guard.smear.norm);
  const float roundings = sqrtf(by_peak * by_peak + by_gain * by_gain + by_norm * by_norm);
  const double error = kArithmetic.error(
      fmax(kArithmetic.rounding * roundings * peak, std::numeric_limits<double>::min()), note.size);
  double least = error * guard.over_tolerance;
  if (note.size.whole && evidence.inputs.fractions == 0) {
    if (error < 0.49) return {0, true};
    least = fmax(least, kArithmetic.inexact());
  }
  Verdict<T> verdict{static_cast<T>(least)};
  if (evidence.tally == nullptr && evidence.core == 0) return verdict;
  // A clip of zero makes these infinite.
  const float over_clip = static_cast<float>(least) / input_clip(evidence.inputs);
  FALTUNG_UNROLL
  for (int level = 0; level < kTapClips; ++level) {
    verdict.least_tally =
        fminf(verdict.least_tally, 1.002F * over_clip / note.clips[level] + note.lacks[level]);
  }
  return verdict;
}

// A bit for each of a band's rows, for a thread's two columns.
struct RowBits {
  unsigned left = 0;
  unsigned right = 0;

  __device__ __forceinline__ bool any() const { return (left | right) != 0; }
  // The first that is set, as row + 32 * half.
  __device__ __forceinline__ int take() {
    const int bit =
        left != 0 ? __ffs(static_cast<int>(left)) - 1 : __ffs(static_cast<int>(right)) - 1 + kBand;
    right = left != 0 ? right : right & (right - 1);
    left &= left - 1;
    return bit;
  }
};

// Gives the outputs that are too small to vouch for themselves.
template <class T, class Stored>
__device__ __forceinline__ RowBits store_rows(const Tile& rows, Planes<std::byte> to, T scale,
                                              T bias, T least) {
  const PairOf<T>* const from = own_band<T>().own_column();
  const bool has_left = lane_index() < rows.cols.count;
  const bool has_right = lane_index() + kBand < rows.cols.count;
  Index left = lane_index() * to.stride.col;
  const Index gap = kBand * to.stride.col;
  RowBits doubts;
  FALTUNG_UNROLL_SOME
  for (int row = 0; row < static_cast<int>(rows.rows.count); ++row, left += to.stride.row) {
    const PairOf<T> halves = from[row * kLinePitch];
    const T first = halves.x * scale;
    const T second = halves.y * scale;
    if (has_left) store_as<Stored>(to.data + left, first + bias);
    if (has_right) store_as<Stored>(to.data + (left + gap), second + bias);
    doubts.left |= magnitude(first) >= least ? 0 : 1U << row;
    doubts.right |= magnitude(second) >= least ? 0 : 1U << row;
  }
  return {has_left ? doubts.left : 0, has_right ? doubts.right : 0};
}

// Adding zero gives a zero its usual sign.
template <class T>
__device__ __forceinline__ void round_sums(T scale) {
  PairOf<T>* const own = own_band<T>().own_column();
  FALTUNG_UNROLL_SOME
  for (int row = 0; row < kBand; ++row) {
    const Complex<T> halves = point_of(own[row * kLinePitch]);
    own[row * kLinePitch] = pair_of(Complex<T>{nearest_whole(halves.re * scale) + T{0},
                                               nearest_whole(halves.im * scale) + T{0}});
  }
}

// `tally` is the first row's.
__device__ __forceinline__ unsigned without_tallied(unsigned doubts, const float* tally,
                                                    float least) {
  if (doubts == 0) return 0;
  const int rows = kBand - __clz(static_cast<int>(doubts));
  FALTUNG_UNROLL_SOME
  for (int row = 0; row < rows; ++row)
    doubts &= __ldg(tally + row * kTileCols) >= least ? ~(1U << row) : ~0U;
  return doubts;
}

// A witness, as one warp's outputs meet it. It counts only where it lies inside the input.
template <class T>
struct alignas(16) PlacedWitness {
  std::uint64_t address;  // For the warp's first output. Outside the input it may have wrapped.
  std::uint64_t cols;     // These two have a bit for each output's.
  T size;
  unsigned rows;
};

__device__ __forceinline__ std::uint64_t bits_inside(const Axis& axis, const Samples& outputs,
                                                     Index shift) {
  const Range inside = inside_part(
      {axis.position(outputs.first, 0) + shift, axis.stride * outputs.safe_step(), outputs.count},
      axis.input);
  return inside.count == 0 ? 0 : ~std::uint64_t{0} >> (64 - inside.count) << inside.first;
}

// Gives the doubts that are left.
template <class T>
__device__ __forceinline__ RowBits hear_witnesses(const Problem& problem, const Arrays& arrays,
                                                  const Tile& rows, Index channel,
                                                  const FilterNote& note, T least, RowBits doubts) {
  using Offset = std::uint64_t;
  auto* const placed = reinterpret_cast<PlacedWitness<T>*>(own_band<T>().lines);
  const Witness own = note.witnesses[lane_index()];
  const Planes<const std::byte> plane =
      arrays.input.item(rows.image)
          .at(channel / problem.out_channels * problem.in_channels + own.channel);
  const Offset down = static_cast<Offset>(plane.stride.row);
  const Offset across = static_cast<Offset>(plane.stride.col);
  placed[lane_index()] = {reinterpret_cast<Offset>(plane.data) +
                              down * (problem.rows.position(rows.rows.first, 0) + own.row) +
                              across * (problem.cols.position(rows.cols.first, 0) + own.col),
                          bits_inside(problem.cols, rows.cols, own.col), static_cast<T>(own.size),
                          static_cast<unsigned>(bits_inside(problem.rows, rows.rows, own.row))};
  __syncwarp();
  const Offset row_step = down * problem.rows.stride * rows.rows.step;
  const Offset col_step = across * problem.cols.stride * rows.cols.step;
  RowBits left;
  with_stored(arrays.input_type, [&]<class Stored>(Stored) {
    // One flat loop, since the lanes' outputs need different numbers of witnesses.
    int bit = 0;
    int heard = kWarp;
    T sum = least;
    for (;;) {
      if (sum >= least || heard == kWarp) {
        if (!(sum >= least)) (bit < kBand ? left.left : left.right) |= 1U << bit % kBand;
        if (!doubts.any()) break;
        bit = doubts.take();
        heard = 0;
        sum = 0;
      }
      const int row = bit % kBand;
      const int col = lane_index() + (bit - row);
      const Offset offset = row_step * row + col_step * col;
      FALTUNG_UNROLL
      for (int i = 0; i < kWitnessesAtOnce; ++i) {
        const PlacedWitness<T> witness = placed[heard + i];
        const bool inside = (witness.rows >> row & witness.cols >> col & 1) != 0;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const auto* const at = reinterpret_cast<const std::byte*>(witness.address + offset);
        sum = mul_add(witness.size, magnitude(inside ? load_as<T, Stored>(at) : T{0}), sum);
      }
      heard += kWitnessesAtOnce;
    }
  });
  return left;
}

// After invert_tile().
template <class T>
__device__ __forceinline__ void store_tile(const Problem& problem, const Arrays& arrays,
                                           const Guard& guard, Index channel, int bands,
                                           const Evidence<T>& evidence) {
  Tile rows = own_band<T>().tile;
  const int first = warp_index() * kBand;
  if (first >= rows.rows.count || rows.cols.count <= 0) return;
  rows.rows = rows.rows.slice(part_of(rows.rows.count, kBand, warp_index()));
  T scale = inverse_scale<T>(bands);
  Verdict<T> verdict;
  if (guard.is_on()) {
    verdict = verdict_on(guard, guard.filters[channel], evidence,
                         scale * size_from<T>(largest_in_block<T>(bands)));
    if (thread_index() == 0) guard.least[channel * guard.tiles + evidence.tile] = verdict.least;
    if (evidence.core >= verdict.least_tally) verdict.least = 0;
  }
  if (verdict.rounds) {
    round_sums(scale);
    scale = 1;
  }
  RowBits doubts = with_stored(arrays.output_type, [&]<class Stored>(Stored) {
    return store_rows<T, Stored>(rows, outputs_of(arrays, rows, channel), scale,
                                 arrays.bias_of<T>(channel), verdict.least);
  });
  if (evidence.tally != nullptr && verdict.least_tally < HUGE_VALF) {
    const float* const tally = evidence.tally + first * kTileCols + lane_index();
    doubts = {without_tallied(doubts.left, tally, verdict.least_tally),
              without_tallied(doubts.right, tally + kBand, verdict.least_tally)};
  }
  if (!guard.is_on() || !any_lane(doubts.any())) return;
  __syncwarp();  // The witnesses take the place of the sums.
  if (verdict.least < std::numeric_limits<T>::infinity())
    doubts = hear_witnesses(problem, arrays, rows, channel, guard.filters[channel], verdict.least,
                            doubts);
  const Index plane = guard.plane_of(rows.image, channel);
  if (doubts.any()) guard.doubted_planes[plane] = 1;
  while (doubts.any()) {
    const int bit = doubts.take();
    const Index at = guard.bit_of(plane, rows.rows.at(bit % kBand),
                                  rows.cols.at(lane_index() + bit / kBand * kBand));
    atomicOr(guard.doubts + (at >> 5), 1U << (at & 31));
  }
}

}  // namespace faltung::cuda
