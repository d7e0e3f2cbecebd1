// The promise on CUDA: on hostile values, on scenes like users', and in every stored type.
#include "device_plans.h"
#include "scenes.h"

namespace faltung::test {
namespace {

// Counts the plans that break the promise on hostile values.
template <class T>
int promise_breakers(Precision precision, unsigned seeds) {
  int broken = 0;
  std::set<std::string> kinds;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    Case shape = seed % 2 == 0 ? random_case(random) : roomy_case(random, Algorithm::automatic);
    shape.options.precision = precision;
    Hostile<T> host(shape, random);
    const DeviceData<T> data(host);
    for_each_kind(
        describe(data.input.view(), data.weight.view(), shape.options),
        [&](const Candidate& candidate) {
          const std::string kind = kind_of(candidate.detail);
          if ((candidate.algorithm == Algorithm::direct || kind == "tensor cores") &&
              kinds.contains(kind) && !random.one_in(4))
            return;
          kinds.insert(kind);
          run_candidate(candidate, data);
          data.output.download();
          const std::string fault = host.broken_promise();
          require(fault.empty() || precision == Precision::fast,
                  "seed " + std::to_string(seed) + ", " + shape.describe() + ", " +
                      candidate.detail + ": " + fault);
          broken += fault.empty() ? 0 : 1;
        },
        true);
  }
  const bool all = sizeof(T) == 4 && precision == Precision::automatic;
  require(kinds.size() - kinds.count("sharing") >= (all ? kKinds : 3),
          "only " + std::to_string(kinds.size()) + " kinds of plan ran");
  return broken;
}

void promise() {
  promise_breakers<float>(Precision::automatic, 80);
  promise_breakers<float>(Precision::high, 20);
  promise_breakers<double>(Precision::automatic, 20);
  require(promise_breakers<float>(Precision::fast, 30) >= 15, "the values are not hostile enough");
}

void slow_promise() {
  promise_breakers<float>(Precision::automatic, 1500);
  promise_breakers<float>(Precision::high, 300);
  promise_breakers<double>(Precision::automatic, 500);
  promise_breakers<double>(Precision::high, 200);
}

void check_scenes(const Case& shape, bool tensor_cores) {
  Random random(1);
  for (const Scene scene : kScenes) {
    Hostile<float> host(shape, random);
    paint(host.input, scene, random);
    paint_taps(host.weight, static_cast<int>(scene) % 3, random);
    const DeviceData<float> data(host);
    for_each_kind(describe(data.input.view(), data.weight.view(), shape.options),
                  [&](const Candidate& candidate) {
                    if (kind_of(candidate.detail) == "tensor cores" && !tensor_cores) return;
                    run_candidate(candidate, data);
                    data.output.download();
                    const std::string fault = host.broken_promise();
                    require(fault.empty(),
                            std::string(name_of(scene)) + ", " + candidate.detail + ": " + fault);
                  });
  }
}

void scenes() {
  check_scenes({{1, 1, 90, 100}, {1, 1, 21, 21}, {.padding = 10, .algorithm = Algorithm::fft}},
               false);
  check_scenes({{1, 4, 40, 44}, {3, 4, 13, 13}, {.padding = 6, .algorithm = Algorithm::fft}}, true);
}

// Kernels of several pieces, with any border, in batches, groups and slabs.
template <class T>
void check_shared_inputs(unsigned seeds) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    const bool large = seed % 4 == 0;  // Enough for a tally.
    const auto few = [&] { return !large && random.one_in(3) ? 2 : 1; };
    const Index groups = few();
    const Index channels = few();
    const Index rows = large ? random.between(90, 110) : random.between(1, 40);
    const Index cols = large ? random.between(97, 120) : random.between(33, 70);
    const Pair pads{random.between(0, 9), random.between(0, 9)};
    Case shape{
        {few(), groups * channels, rows + random.between(0, 20), cols + random.between(0, 40)},
        {groups * few(), channels, rows, cols},
        {.padding = {pads.height, pads.width},
         .groups = groups,
         .border = static_cast<Border>(random.between(0, 4)),
         .algorithm = Algorithm::fft}};
    if (seed % 3 == 1) shape.options.max_workspace = std::size_t{sizeof(T)} << 17;
    Hostile<T> host(shape, random);
    if (seed % 8 < 6) {
      paint(host.input, kScenes[seed / 2 % std::size(kScenes)], random);
      paint_taps(host.weight, static_cast<int>(seed % 3), random);
    }
    const DeviceData<T> data(host);
    auto entries = rank(describe(data.input.view(), data.weight.view(), shape.options)).entries;
    std::erase_if(entries,
                  [](const auto& each) { return kind_of(each.candidate.detail) != "sharing"; });
    require(!entries.empty(), shape.describe() + ": no plan shares inputs");
    const auto cheapest = std::ranges::min_element(
        entries, {}, [](const auto& each) { return each.candidate.flops; });
    const Candidate& candidate = (seed % 5 == 2 ? entries.begin() : cheapest)->candidate;
    run_candidate(candidate, data);
    data.output.download();
    const std::string fault = host.broken_promise();
    require(fault.empty(), "seed " + std::to_string(seed) + ", " + shape.describe() + ", " +
                               candidate.detail + ": " + fault);
  }
}

void shared_inputs() {
  check_shared_inputs<float>(24);
  check_shared_inputs<double>(3);
}

void slow_shared_inputs() {
  check_shared_inputs<float>(100);
  check_shared_inputs<double>(30);
}

// Stored values, with doubles to compare them by.
template <class T>
struct Typed {
  using Bits = std::conditional_t<std::is_class_v<T>, std::uint16_t, T>;

  Typed(const Dims& shape, const std::vector<double>& wanted, Random& random)
      : array(shape, random_strides(shape, random)) {
    auto value = wanted.begin();
    for_each_index(shape,
                   [&](const Dims& at) { array[at] = std::bit_cast<Bits>(narrowed(*value++)); });
  }

  static T narrowed(double value) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      return std::isnan(value) ? 0
                               : static_cast<T>(std::clamp<double>(std::rint(value), Limits::min(),
                                                                   Limits::max()));
    } else {
      return static_cast<T>(value);
    }
  }

  std::vector<double> values() const {
    std::vector<double> all;
    for (const Bits bits : array.values())
      all.push_back(static_cast<double>(std::bit_cast<T>(bits)));
    return all;
  }

  View on(const Mirror<Bits>& mirror) const {
    View view = mirror.view();
    view.dtype = dtype_of<T>();
    return view;
  }

  Array<Bits> array;
};

// Each plan keeps the promise from this type to float32, and rounds those same sums to this type.
template <class T>
void check_type(unsigned seeds) {
  std::set<std::string> kinds;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Random random(seed + 100 * static_cast<unsigned>(dtype_of<T>()));
    Case shape = seed % 2 == 0 ? random_case(random) : roomy_case(random, Algorithm::automatic);
    if (seed == 0) shape = {{2, 2, 19, 45}, {2, 1, 21, 37}, {.padding = 18, .groups = 2}};
    Hostile<float> host(shape, random);
    if (seed % 3 == 0) {
      for (float& value : host.input.memory()) value = static_cast<float>(50 * random.normal());
      for (float& tap : host.weight.memory()) tap = static_cast<float>(random.normal() / 9);
    }
    Typed<T> input(shape.input, host.input.values<double>(), random);
    assign(host.input, input.values());
    Typed<T> output(shape.output(), host.output.values<double>(), random);
    const DeviceData<float> data(host);
    const Mirror from(input.array);
    const Mirror to(output.array);
    for_each_kind(
        describe(input.on(from), data.weight.view(), shape.options), [&](const Candidate& wide) {
          if (!is_quick(wide) || kind_of(wide.detail) == "tensor cores") return;
          const std::string what = std::string(to_string(dtype_of<T>())) + ", seed " +
                                   std::to_string(seed) + ", " + shape.describe() + ", " +
                                   wide.detail;
          kinds.insert(kind_of(wide.detail));
          run_candidate(wide, data, input.on(from), data.output.view());
          data.output.download();
          require(host.broken_promise().empty(), what + ": " + host.broken_promise());

          const View narrow = output.on(to);
          const Ranking all =
              rank(describe(input.on(from), data.weight.view(), shape.options, &narrow));
          const auto same = std::ranges::find(
              all.entries, wide.detail, [](const auto& entry) { return entry.candidate.detail; });
          if (same == all.entries.end()) return;
          run_candidate(same->candidate, data, input.on(from), narrow);
          to.download();
          const std::vector<double> got = output.values();
          const std::vector<double> sums = host.output.values<double>();
          for (std::size_t i = 0; i < got.size(); ++i) {
            // A sum that is mended alone is rounded from float64.
            const auto near = [&](double by) {
              return static_cast<double>(Typed<T>::narrowed(sums[i] * by));
            };
            require(got[i] == near(1 + 0x1p-23) || got[i] == near(1 - 0x1p-23) ||
                        got[i] == near(1) || (std::isnan(got[i]) && std::isnan(sums[i])),
                    what + ": a sum of " + std::to_string(sums[i]) + " is stored as " +
                        std::to_string(got[i]));
          }
          require(output.array.gaps_are_intact(), what + ": wrote outside the output");
        });
  }
  require(kinds.contains("in one block") && kinds.contains("one output") &&
              kinds.contains("banded") == std::is_class_v<T>,
          "a kind of plan never ran");
}

void check_types(unsigned seeds) {
  check_type<Float16>(3 * seeds);
  check_type<BFloat16>(3 * seeds);
  check_type<std::uint8_t>(seeds);
  check_type<std::int8_t>(seeds);
  check_type<std::uint16_t>(seeds);
  check_type<std::int16_t>(seeds);
}

void stored_types() { check_types(3); }
void slow_stored_types() { check_types(60); }

}  // namespace

std::span<const Check> value_checks() {
  static constexpr Check kChecks[] = {{"promise", promise},
                                      {"scenes", scenes},
                                      {"shared_inputs", shared_inputs},
                                      {"slow_shared_inputs", slow_shared_inputs},
                                      {"stored_types", stored_types},
                                      {"slow_promise", slow_promise},
                                      {"slow_stored_types", slow_stored_types}};
  return kChecks;
}

}  // namespace faltung::test
