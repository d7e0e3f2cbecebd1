// Answers repeated calls from memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "faltung/options.h"
#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

// A call is a hit only if every byte of its input, weight and bias equals the cache's own copy, so
// an answer is never stale. The least recently used results make room for new ones.
// Copies of a ResultCache share its contents. Several threads may use one at once.
class ResultCache {
 public:
  // The limit covers the copies of the arguments as well as the results.
  explicit ResultCache(std::size_t max_bytes = std::size_t{1} << 30);

  // As faltung::conv2d(). Comparing arrays on a CUDA device would mean waiting for it, so calls on
  // those always miss.
  void conv2d(const ConstView& input, const ConstView& weight, const View& output,
              const Conv2dOptions& options = {}, const Resources& resources = {});
  void conv2d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
              const View& output, const Conv2dOptions& options = {},
              const Resources& resources = {});
  // As faltung::conv(), for any rank.
  void conv(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv2dOptions& options = {}, const Resources& resources = {});

  std::int64_t hits() const;
  std::int64_t misses() const;
  std::size_t bytes() const;

  // Forgets the results, but not the counts.
  void clear();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace faltung
