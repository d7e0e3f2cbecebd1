// Instructions that one thread issues, in nvcc 13.0's code for sm_80 and float32.
// bench/gpu_counts.py counts them, and a test holds these to within a tenth of that.
#pragma once

namespace faltung::cuda::code {

// Stages of a transform. A band is taken from shared memory and put back.
inline constexpr double kTileSetup = 330;
inline constexpr double kStagedRows = 694;
inline constexpr double kNarrowRows = 401;
inline constexpr double kForwardBand = 570;
inline constexpr double kInverseBand = 730;
inline constexpr double kMixedRow = 76;  // Of eight bands.
inline constexpr double kMarking = 174;
inline constexpr double kStoredRow = 23.5;
inline constexpr double kWitnessRound = 103;

// Steps of the products, in float32 for seven tiles.
inline constexpr double kProductStep = 1490;
inline constexpr double kTensorStep = 1331;
inline constexpr double kTensorEnds = 800;

inline constexpr double kBandedRow = 163;
inline constexpr double kStagedInput = 6.75;
inline constexpr double kStagedTap = 39;
inline constexpr double kStoredOutput = 7.25;
inline constexpr double kMeasuredTap = 23;
inline constexpr double kTalliedInput = 6;

}  // namespace faltung::cuda::code
