// The FFT for depthwise layers and few planes. A block ends one tile of one output channel.
//
// Where a group has one filter of one term, that block also loads the tile, and its spectrum never
// leaves the registers. Otherwise each input's spectrum is made once, and summed from memory.
#pragma once

#include "cuda/kernels/guard/judge.cuh"
#include "cuda/kernels/shared_inputs.cuh"

namespace faltung::cuda {

inline constexpr int kCoreWarps = 8;

// In float64 that would take more registers than a thread has.
template <class T>
inline constexpr bool kCanFuse = sizeof(T) == 4;

// Spectra are [band][v][u].
template <class T>
struct PlaneRound {
  Tiles tiles;
  Arrays arrays;
  Guard guard;
  Range groups;
  Range outputs;  // Of each group.
  Range slab;
  int bands;
  int terms;
  int line_terms;  // Of one running sum: all, or with shared patches those of a row of pieces.
  bool fused;
  PatchGrid patches;        // With those a round has one group.
  unsigned first_spectrum;  // That transform_planes() makes.

  // [group][output][term], and then [group][tile][term] or [patch][channel]. A filter's mark is of
  // its spectrum.
  PairOf<T>* spectra;
  Mark* marks;
  float* cores;  // [tile][warp], from tally_cores(), or null.

  constexpr unsigned filter_spectra() const { return groups.count * outputs.count * terms; }
  constexpr Index spectrum_size() const { return Index{bands} * kBand * kBand; }
  constexpr Index channel_of(unsigned filter) const {
    const auto count = static_cast<unsigned>(outputs.count);
    return (groups.first + filter / count) * tiles.problem.out_channels + outputs.first +
           filter % count;
  }
  // `input` is [group][tile]. Its first spectrum, and the step to that of its next line of terms.
  constexpr unsigned first_input(unsigned input) const {
    if (!patches.is_on()) return filter_spectra() + input * terms;
    const Index patch =
        patches.first_of(tiles, slab.first + input) - patches.first_of(tiles, slab.first);
    return filter_spectra() + patch * tiles.in_channels;
  }
  constexpr unsigned line_pitch() const { return patches.cols * tiles.in_channels; }

  constexpr Patch patch_of(unsigned spectrum) const {
    if (spectrum < filter_spectra())
      return tiles.filter(arrays, channel_of(spectrum / terms), spectrum % terms);
    const unsigned index = spectrum - filter_spectra();
    const auto channels = static_cast<unsigned>(tiles.in_channels);
    if (patches.is_on()) {
      return patches.at(tiles, arrays, patches.first_of(tiles, slab.first) + index / channels,
                        groups.first * channels + index % channels);
    }
    const auto count = static_cast<unsigned>(slab.count);
    return tiles.input(arrays, tiles.at(slab.first + index / terms % count),
                       groups.first + index / terms / count, index % terms);
  }

  __device__ __forceinline__ Mark mark_of_inputs(unsigned first) const {
    const Mark* line = marks + first;
    Mark all;
    FALTUNG_NO_UNROLL
    for (int term = 0; term < terms; term += line_terms, line += line_pitch())
      all.add(Mark::of_all(line, line_terms));
    return all;
  }

  __device__ __forceinline__ PairOf<T>* own_spectrum(unsigned index) const {
    return spectra + index * spectrum_size() + warp_index() * kBand * kBand + lane_index();
  }
};

// A block for each spectrum.
template <class T>
__global__ void __launch_bounds__(kMaxBands<T>* kWarp, kTileBlocks<T>)
    transform_planes(const PlaneRound<T> round) {
  const unsigned index = round.first_spectrum + blockIdx.x;
  const bool is_filter = index < round.filter_spectra();
  prepare_twiddles<T>(round.bands);
  Band<T> x;
  forward_tile(round.patch_of(index), round.guard.is_on() && !is_filter, round.bands, x);
  store_band(x, round.own_spectrum(index), kBand);
  if (!round.guard.is_on()) return;
  if (is_filter) {
    const unsigned largest = largest_in_warp(x);
    if (lane_index() == 0) own_band<T>().inputs = {largest, 0};
    __syncthreads();
  }
  if (thread_index() == 0) round.marks[index] = mark_of_block<T>(round.bands);
}

// A mark has the largest part of any value, whose magnitude may be the root of 2 times that.
template <class T>
__device__ __forceinline__ T joint_gain(const Mark* marks, int terms) {
  T sum = 0;
  FALTUNG_NO_UNROLL
  for (int term = lane_index(); term < terms; term += kWarp)
    sum += size_from<T>(marks[term].largest);
  return T{1.415} * warp_sum(sum);
}

// A block for each tile of one group.
static __global__ void __launch_bounds__(kCoreWarps* kWarp, 2)
    tally_cores(const PlaneRound<float> round) {
  const float sum = tally_of_core(
      round.tiles, round.arrays, round.tiles.at(round.slab.first + blockIdx.x), round.groups.first,
      input_clip(round.mark_of_inputs(round.first_input(blockIdx.x))), kCoreWarps);
  if (lane_index() == 0) round.cores[blockIdx.x * kCoreWarps + warp_index()] = sum;
}

// From the first spectra of a filter and an input. The lines' total waits in shared memory.
template <class T>
__device__ __forceinline__ void sum_terms(const PlaneRound<T>& round, unsigned filter,
                                          unsigned input, Band<T>& sums) {
  FALTUNG_NO_UNROLL
  for (int first = 0;; input += round.line_pitch()) {
    FALTUNG_NO_UNROLL
    for (int term = 0; term < round.line_terms; ++term) {
      const PairOf<T>* factors = round.own_spectrum(filter + first + term);
      const PairOf<T>* values = round.own_spectrum(input + term);
      FALTUNG_UNROLL
      for (int v = 0; v < kBand; ++v) {
        const Complex<T> x = point_of(values[v * kBand]);
        const Complex<T> w = point_of(factors[v * kBand]);
        sums[v] = {mul_add(x.im, w.im, mul_add(x.re, w.re, sums[v].re)),
                   neg_mul_add(x.re, w.im, mul_add(x.im, w.re, sums[v].im))};
      }
    }
    PairOf<T>* const total = own_band<T>().own_column();
    if (first > 0) {
      FALTUNG_UNROLL
      for (int v = 0; v < kBand; ++v) {
        const Complex<T> earlier = point_of(total[v * kLinePitch]);
        sums[v] = {sums[v].re + earlier.re, sums[v].im + earlier.im};
      }
    }
    first += round.line_terms;
    if (first == round.terms) return;
    store_band(sums, total, kLinePitch);
    FALTUNG_UNROLL
    for (int v = 0; v < kBand; ++v) sums[v] = {0, 0};
  }
}

// The grid is [group][tile][output].
template <class T>
__global__ void __launch_bounds__(kMaxBands<T>* kWarp, kTileBlocks<T>)
    convolve_tiles(const PlaneRound<T> round) {
  const auto outputs = static_cast<unsigned>(round.outputs.count);
  const auto tiles = static_cast<unsigned>(round.slab.count);
  const unsigned input = blockIdx.x / outputs;
  const Index tile = round.slab.first + input % tiles;
  if (lane_index() == 0) {
    own_band<T>().tile = round.tiles.at(tile);
    own_band<T>().job = TileJob{input % tiles, input / tiles * outputs + blockIdx.x % outputs,
                                round.first_input(input)};
  }
  prepare_twiddles<T>(round.bands);

  const auto conjugate = [](PairOf<T> pair) { return Complex<T>{pair.x, -pair.y}; };
  Band<T> sums = {};
  if (kCanFuse<T> && round.fused) {
    forward_tile(
        round.tiles.input(round.arrays, own_band<T>().tile, round.groups.first + input / tiles, 0),
        round.guard.is_on(), round.bands, sums);
    // It has one turn. A loop keeps the filter from being loaded before its registers are free.
    FALTUNG_NO_UNROLL
    for (int term = 0; term < round.terms; ++term) {
      const PairOf<T>* factors = round.own_spectrum(own_band<T>().job.filter + term);
      FALTUNG_UNROLL
      for (int v = 0; v < kBand; ++v) sums[v] = times(sums[v], conjugate(factors[v * kBand]));
    }
  } else {
    sum_terms(round, own_band<T>().job.filter * round.terms, own_band<T>().job.first_input, sums);
  }
  __syncwarp();  // Likewise for the twiddles.
  invert_tile(sums, round.guard.is_on(), round.bands);
  const TileJob job = own_band<T>().job;
  Evidence<T> evidence{.tile = round.slab.first + job.tile, .inputs = {}};
  if (round.guard.is_on()) {
    evidence.inputs =
        round.fused ? mark_of_block<T>(round.bands) : round.mark_of_inputs(job.first_input);
    if (round.cores != nullptr)
      evidence.core = warp_sum(
          lane_index() < kCoreWarps ? round.cores[job.tile * kCoreWarps + lane_index()] : 0);
    evidence.gain = joint_gain<T>(round.marks + job.filter * round.terms, round.terms);
  }
  store_tile(round.tiles.problem, round.arrays, round.guard, round.channel_of(job.filter),
             round.bands, evidence);
}

}  // namespace faltung::cuda
