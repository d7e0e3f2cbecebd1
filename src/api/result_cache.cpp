#include "faltung/result_cache.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <list>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "api/array_copy.h"
#include "api/route.h"
#include "faltung/conv2d.h"
#include "runtime/per_process.h"

namespace faltung {
namespace {

constexpr std::size_t kEntryOverhead = 2048;

// Narrows the search from a few elements. Only comparing all of them makes a hit.
std::size_t sample_hash(const ConstView& view, std::size_t hash) {
  constexpr Index kSamples = 32;
  const Index count = element_count(view.shape);
  const auto size = static_cast<Index>(size_of(view.dtype));
  for (Index place = 0; place < count; place += count / kSamples + 1) {
    Index offset = 0;
    Index rest = place;
    for (int axis = view.shape.size(); axis-- > 0; rest /= view.shape[axis]) {
      offset += rest % view.shape[axis] * view.strides[axis];
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(view.data) + offset * size, size);
    hash = (hash ^ bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15U;
  }
  return hash;
}

struct Entry {
  Entry(const Call& given, const Arrays& arrays)
      : call(given), input(arrays.input), weight(arrays.weight), output(Layout(arrays.output)) {
    if (arrays.bias) bias.emplace(*arrays.bias);
  }

  // A tuned plan, and so the bits, may depend on the thread count.
  bool answers(const Call& other, const Arrays& arrays) const {
    if (call.problem != other.problem || call.input_shape != other.input_shape ||
        call.weight_shape != other.weight_shape || call.tune != other.tune ||
        (call.tune && call.threads != other.threads) ||
        call.skip_zero_taps != other.skip_zero_taps ||
        std::bit_cast<std::uint64_t>(call.fill) != std::bit_cast<std::uint64_t>(other.fill) ||
        bias.has_value() != arrays.bias.has_value()) {
      return false;
    }
    if (bias && arrays.bias && !same_bytes(bias->view(), *arrays.bias)) return false;
    return same_bytes(weight.view(), arrays.weight) && same_bytes(input.view(), arrays.input);
  }

  Call call;
  ArrayCopy input;
  ArrayCopy weight;
  ArrayCopy output;
  std::optional<ArrayCopy> bias;
  std::size_t hash = 0;
  std::size_t bytes = 0;
};

}  // namespace

struct ResultCache::State {
  using Entries = std::list<std::shared_ptr<const Entry>>;

  std::vector<std::shared_ptr<const Entry>> with_hash(std::size_t hash) {
    std::vector<std::shared_ptr<const Entry>> found;
    const std::lock_guard lock(fork_safe_mutex());
    for (auto [at, end] = places.equal_range(hash); at != end; ++at) found.push_back(*at->second);
    return found;
  }

  auto place_of(const Entry& entry) {
    const auto [first, end] = places.equal_range(entry.hash);
    const auto found =
        std::find_if(first, end, [&](const auto& each) { return each.second->get() == &entry; });
    return found == end ? places.end() : found;
  }

  void touch(const Entry& entry) {
    const std::lock_guard lock(fork_safe_mutex());
    if (const auto place = place_of(entry); place != places.end()) {
      recent.splice(recent.begin(), recent, place->second);
    }
  }

  void insert(const std::shared_ptr<const Entry>& entry) {
    Entries fresh{entry};
    const std::lock_guard lock(fork_safe_mutex());
    places.emplace(entry->hash, fresh.begin());
    recent.splice(recent.begin(), fresh);
    bytes += entry->bytes;
  }

  void shrink_to(std::size_t most) {
    Entries dropped;  // Freed outside the lock.
    const std::lock_guard lock(fork_safe_mutex());
    while (bytes > most) {
      bytes -= recent.back()->bytes;
      places.erase(place_of(*recent.back()));
      dropped.splice(dropped.end(), recent, std::prev(recent.end()));
    }
  }

  std::size_t max_bytes = 0;
  std::atomic<std::int64_t> hits{0};
  std::atomic<std::int64_t> misses{0};
  std::atomic<std::size_t> bytes{0};
  Entries recent;  // The latest first.
  std::unordered_multimap<std::size_t, Entries::iterator> places;
};

ResultCache::ResultCache(std::size_t max_bytes) : state_(std::make_shared<State>()) {
  state_->max_bytes = max_bytes;
}

void ResultCache::conv2d(const ConstView& input, const ConstView& weight, const View& output,
                         const Conv2dOptions& options, const Resources& resources) {
  conv2d(input, weight, std::nullopt, output, options, resources);
}

void ResultCache::conv2d(const ConstView& input, const ConstView& weight,
                         const std::optional<ConstView>& bias, const View& output,
                         const Conv2dOptions& options, const Resources& resources) {
  Conv2dOptions on_images = options;
  on_images.rank = 2;
  conv(input, weight, bias, output, on_images, resources);
}

void ResultCache::conv(const ConstView& input, const ConstView& weight,
                       const std::optional<ConstView>& bias, const View& output,
                       const Conv2dOptions& options, const Resources& resources) {
  const Call call(input, weight, &output, options);
  const Arrays arrays{input, weight, bias, output};
  call.check(arrays);
  const std::size_t bytes = dense_bytes(input) + dense_bytes(weight) +
                            (bias ? dense_bytes(*bias) : 0) + dense_bytes(output) + kEntryOverhead;
  if (call.problem.device.kind != Device::Kind::cpu || bytes > state_->max_bytes) {
    faltung::conv(input, weight, bias, output, options, resources);
    ++state_->misses;
    return;
  }

  const std::size_t hash = sample_hash(weight, sample_hash(input, ProblemHash()(call.problem)));
  for (const std::shared_ptr<const Entry>& entry : state_->with_hash(hash)) {
    if (!entry->answers(call, arrays)) continue;
    copy_elements(entry->output.view(), output);
    state_->touch(*entry);
    ++state_->hits;
    return;
  }

  // The result is made from the entry's copies and in its memory, so that they belong together
  // whatever happens to the caller's arrays meanwhile. The plan is still the one for the caller's
  // layouts.
  state_->shrink_to(state_->max_bytes - bytes);
  const auto entry =
      on_behalf_of(call.operation.name, [&] { return std::make_shared<Entry>(call, arrays); });
  const StandardFloatMode mode;
  const Routes routes(call, measure_taps(entry->weight.view(), call));
  std::optional<ConstView> own_bias;
  if (entry->bias) own_bias = entry->bias->view();
  call.run({entry->input.view(), entry->weight.view(), own_bias, entry->output.view()}, resources,
           [&](const Operands& operands, const Site& site) {
             routes.run(call, operands, site, resources);
           });
  copy_elements(entry->output.view(), output);
  ++state_->misses;
  entry->hash = hash;
  entry->bytes = bytes;
  state_->insert(entry);
  state_->shrink_to(state_->max_bytes);
}

std::int64_t ResultCache::hits() const { return state_->hits; }

std::int64_t ResultCache::misses() const { return state_->misses; }

std::size_t ResultCache::bytes() const { return state_->bytes; }

void ResultCache::clear() { state_->shrink_to(0); }

}  // namespace faltung
