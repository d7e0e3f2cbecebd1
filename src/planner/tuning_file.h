// Reads and writes the tuning file, whose format is in docs/tuning.md. Trouble with the file is a
// warning, once for each path in each process, and never an error.
#pragma once

#include <optional>
#include <string>

#include "planner/solution.h"

namespace faltung {

struct TuningKey {
  std::string processor;
  int threads = 1;
  std::string problem;

  bool operator==(const TuningKey&) const = default;
};

std::optional<Timing> find_winner(const std::string& path, const TuningKey& key);

// Keeps what other processes have added, and replaces the file in one step.
void save_winner(const std::string& path, const TuningKey& key, const Timing& winner);

}  // namespace faltung
