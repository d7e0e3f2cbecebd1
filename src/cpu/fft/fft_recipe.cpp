#include "cpu/fft/fft_recipe.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "codelets/roots.h"
#include "cpu/kernels/fft/fft_pass.h"
#include "runtime/per_process.h"

namespace faltung::cpu {
namespace {

// Filters, which are short, usually outnumber tiles. The choice of passes hardly depends on this.
constexpr double kFullShare = 0.3;

constexpr double kFlopsPerInstruction = 1.3;  // About a third are multiply-adds.

double pass_instructions(int radix) {
  return (codelets::dft_instructions(radix) + 4.0 * (radix - 1)) / radix;
}

// For each point. Fitted to passes that run from the first-level cache.
double pass_cycles(int radix) {
  // Odd primes are mostly multiply-adds, whose constants need registers. Sixteen points take all.
  const double crowding = radix % 7 == 0                 ? 1.3
                          : radix % 5 == 0 || radix == 9 ? 1.15
                          : radix == 16                  ? 1.05
                                                         : 1;
  return (1.0 + 0.42 * pass_instructions(radix)) * crowding;
}

// The cheapest way to one length, as its last radix. The rest is that of length / radix.
struct Split {
  int radix = 0;  // 0 if there is no such length.
  double cycles = 0;
  double instructions = 0;
};

struct Splits {
  Splits() : of(kMaxFftLength + 1) {
    of[1].radix = 1;
    for (Index length = 1; length <= kMaxFftLength; ++length) {
      if (of[length].radix == 0) continue;
      if (length > 1) lengths.push_back(length);
      for (const int radix : kRadices) {
        if (length * radix > kMaxFftLength) break;
        Split& longer = of[length * radix];
        const double cycles = of[length].cycles + pass_cycles(radix);
        if (longer.radix != 0 && longer.cycles <= cycles + 1e-9) continue;
        longer = {radix, cycles, of[length].instructions + pass_instructions(radix)};
      }
    }
    for_lines = lengths;
    for (Index length = kMaxFftLength; length < kMaxLineLength; length *= 2)
      for_lines.insert(for_lines.end(), {length * 5 / 4, length * 3 / 2, length * 2});
  }

  std::vector<Split> of;
  std::vector<Index> lengths;
  std::vector<Index> for_lines;
};

}  // namespace

std::span<const Index> fft_lengths() { return per_process<Splits>().lengths; }

FftRecipe fft_recipe(Index length, Index short_input) {
  const std::vector<Split>& splits = per_process<Splits>().of;
  Index bands = 1;
  double least = std::numeric_limits<double>::infinity();
  for (Index count = 1; count * std::max<Index>(short_input, 2) <= length; ++count) {
    if (length % count != 0) continue;
    const double cycles = splits[length / count].cycles + kFullShare * splits[count].cycles;
    if (cycles < least) {
      least = cycles;
      bands = count;
    }
  }

  FftRecipe recipe{.length = length, .bands = bands};
  const auto add_passes = [&](Index rest) {
    for (; rest > 1; rest /= splits[rest].radix) {
      recipe.radices.at(recipe.passes++) = splits[rest].radix;
    }
  };
  add_passes(bands);
  recipe.skipped = recipe.passes;
  add_passes(length / bands);

  recipe.short_cycles = splits[length / bands].cycles;
  recipe.cycles = recipe.short_cycles + splits[bands].cycles;
  recipe.short_flops = kFlopsPerInstruction * splits[length / bands].instructions;
  recipe.flops = recipe.short_flops + kFlopsPerInstruction * splits[bands].instructions;
  return recipe;
}

std::span<const Index> line_lengths() { return per_process<Splits>().for_lines; }

FftRecipe line_recipe(Index length) {
  constexpr int kRadix = 8;
  if (length <= kMaxFftLength) return fft_recipe(length, length);
  FftRecipe recipe = line_recipe(length / kRadix);
  recipe.length = length;
  std::shift_right(recipe.radices.begin(), recipe.radices.end(), 1);
  recipe.radices.front() = kRadix;
  ++recipe.passes;
  recipe.short_cycles = recipe.cycles += pass_cycles(kRadix);
  recipe.short_flops = recipe.flops += kFlopsPerInstruction * pass_instructions(kRadix);
  return recipe;
}

}  // namespace faltung::cpu
