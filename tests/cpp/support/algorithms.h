// For tests that run once for each algorithm.
#pragma once

#include <faltung/options.h>
#include <gtest/gtest.h>

#include <string>

namespace faltung::test {

inline const auto kEachAlgorithm =
    testing::Values(Algorithm::automatic, Algorithm::direct, Algorithm::fft, Algorithm::winograd,
                    Algorithm::separable);

inline std::string algorithm_name(const testing::TestParamInfo<Algorithm>& info) {
  return std::string(to_string(info.param));
}

}  // namespace faltung::test
