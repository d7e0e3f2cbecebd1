// Sizes up the filters, and clears the doubts. A block is one warp.
#pragma once

#include "cuda/kernels/guard/notes.cuh"
#include "cuda/kernels/tiles.cuh"

namespace faltung::cuda {

inline constexpr int kClearedWords = 2048;  // By one block.

// Of one lane's taps: those whose number, modulo 32, is its own.
struct TapSums {
  double total = 0;
  double squares = 0;
  double largest = 0;
  Index place = 0;  // Of the largest.
  float clipped[kTapClips] = {};
  bool fractions = false;

  __device__ __forceinline__ void add(const TapSums& other) {
    total += other.total;
    squares += other.squares;
    place = other.largest > largest ? other.place : place;
    largest = fmax(largest, other.largest);
    FALTUNG_UNROLL
    for (int level = 0; level < kTapClips; ++level) clipped[level] += other.clipped[level];
    fractions = fractions || other.fractions;
  }
};

struct MeasureArgs {
  Tiles tiles;
  Arrays arrays;
  Guard guard;
  Index part_taps;  // A multiple of 32.
  unsigned parts;
  TapSums* sums;  // [filter][part][lane], if there are several parts.
  Index words;    // To clear.

  constexpr Index taps() const {
    return tiles.problem.in_channels * tiles.problem.rows.kernel * tiles.problem.cols.kernel;
  }

  // A tap's channel, row and column.
  constexpr Extents locate(Index tap) const {
    const Index line = tap / tiles.problem.cols.kernel;
    const Index channel = line / tiles.problem.rows.kernel;
    return {channel, line - channel * tiles.problem.rows.kernel,
            tap - line * tiles.problem.cols.kernel};
  }

  template <class T>
  __device__ __forceinline__ T tap_of(Index filter, Index tap) const {
    const Extents at = locate(tap);
    return load_real<T>(arrays.weight_type,
                        arrays.weight.item(filter).at(at.channels, at.rows, at.cols).data);
  }

  // Any clip is sound, so a sample's mean will do. 0 if sums of clipped taps could be inexact.
  template <class T>
  __device__ __forceinline__ float mean_tap(Index filter) const {
    const auto own = static_cast<float>(tap_of<T>(filter, (taps() - 1) * lane_index() / kWarp));
    const float mean = warp_sum(magnitude(own)) / kWarp;
    return mean > 0x1p-80F && mean < 0x1p80F && taps() <= Index{1} << 22 ? mean : 0;
  }
};

// read(tap) gives one.
template <class T, class Read>
__device__ __forceinline__ TapSums sum_taps(Range taps, float mean, const Read& read) {
  T total = 0;
  T squares = 0;
  T largest = 0;
  int turn_of_largest = 0;
  TapSums sums;
  const auto turns = static_cast<int>(ceil_div(taps.count - lane_index(), kWarp));
  FALTUNG_UNROLL_SOME
  for (int turn = 0; turn < turns; ++turn) {
    const T size = magnitude(read(taps.first + lane_index() + turn * kWarp));
    total += size;
    squares = mul_add(size, size, squares);
    turn_of_largest = size > largest ? turn : turn_of_largest;
    largest = size > largest ? size : largest;
    FALTUNG_UNROLL
    for (int level = 0; level < kTapClips; ++level)
      sums.clipped[level] += fminf(static_cast<float>(size), tap_clip_share(level) * mean);
    sums.fractions |= has_fraction(size);
  }
  sums.total = total;
  sums.squares = squares;
  sums.largest = largest;
  sums.place = largest > 0 ? taps.first + lane_index() + Index{turn_of_largest} * kWarp : 0;
  return sums;
}

template <class T>
__device__ __forceinline__ void write_note(const MeasureArgs& args, Index filter, float mean,
                                           const TapSums& sums) {
  constexpr double kRange = sizeof(T) == 4 ? 0x1p40 : 0x1p400;
  const Tiles& tiles = args.tiles;
  FilterNote& note = args.guard.filters[filter];
  const Extents at = args.locate(sums.place);
  note.witnesses[lane_index()] = {at.channels, at.rows * tiles.problem.rows.dilation,
                                  at.cols * tiles.problem.cols.dilation, sums.largest};
  double largest = sums.largest;
  for (int gap = kWarp / 2; gap > 0; gap /= 2)
    largest = fmax(largest, __shfl_xor_sync(kAllLanes, largest, gap));
  const double total = warp_sum(sums.total);
  const double squares = warp_sum(sums.squares);
  // Otherwise the squares may have left their range.
  const double norm =
      largest > 1 / kRange && largest < kRange ? sqrt(squares) : sqrt(total) * sqrt(largest);
  const bool whole = !any_lane(sums.fractions);
  // A short phase counts as having taps of zero. The slack covers all roundings of the tally.
  const float slots =
      1.002F * static_cast<float>(tiles.terms() * tiles.rows.taps() * tiles.cols.taps());
  FALTUNG_UNROLL
  for (int level = 0; level < kTapClips; ++level) {
    const float clip = tap_clip_share(level) * mean;
    const float clipped = warp_sum(sums.clipped[level]);
    if (lane_index() != 0) continue;
    note.clips[level] = clip;
    note.lacks[level] = clip > 0 ? slots - clipped / clip : slots;
  }
  if (lane_index() != 0) return;
  note.size = {total, norm, largest, true, whole};
  note.over_norm = 1 / fmax(norm, std::numeric_limits<double>::min());
  note.ceiling =
      Arithmetic(dtype_of<T>())
          .ceiling(total, static_cast<double>(tiles.rows.length() * tiles.cols.length()));
}

// A block for each part of each filter, and then those that clear.
template <class T>
__global__ void __launch_bounds__(kWarp) measure_filters(const MeasureArgs args) {
  const Index filter = blockIdx.x / args.parts;
  if (filter >= args.guard.channels) {
    const Range words =
        part_of(args.words, kClearedWords, blockIdx.x - args.guard.channels * args.parts);
    for (int at = lane_index(); at < words.count; at += kWarp)
      args.guard.doubted_planes[words.first + at] = 0;
    return;
  }
  const Problem& problem = args.tiles.problem;
  const Planes<const std::byte> own = args.arrays.weight.item(filter);
  const bool dense =
      own.stride.row == problem.cols.kernel * own.stride.col &&
      (problem.in_channels == 1 || own.stride.channel == problem.rows.kernel * own.stride.row);
  const float mean = args.mean_tap<T>(filter);
  const Range taps = part_of(args.taps(), args.part_taps, blockIdx.x % args.parts);
  const auto in_line = [&](Index tap) {
    return load_real<T>(args.arrays.weight_type, own.data + tap * own.stride.col);
  };
  const auto anywhere = [&](Index tap) { return args.tap_of<T>(filter, tap); };
  const TapSums sums = dense ? sum_taps<T>(taps, mean, in_line) : sum_taps<T>(taps, mean, anywhere);
  if (args.parts == 1) return write_note<T>(args, filter, mean, sums);
  args.sums[Index{blockIdx.x} * kWarp + lane_index()] = sums;
}

// A block for each filter.
template <class T>
__global__ void __launch_bounds__(kWarp) join_measures(const MeasureArgs args) {
  TapSums sums;
  FALTUNG_UNROLL_SOME
  for (unsigned part = 0; part < args.parts; ++part)
    sums.add(args.sums[(Index{blockIdx.x} * args.parts + part) * kWarp + lane_index()]);
  write_note<T>(args, blockIdx.x, args.mean_tap<T>(blockIdx.x), sums);
}

}  // namespace faltung::cuda
