#include "faltung/filter.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "api/array_copy.h"
#include "api/route.h"
#include "faltung/conv2d.h"
#include "runtime/per_process.h"

namespace faltung {
namespace {

constexpr std::size_t kKeptShapes = 8;

// What is kept for one shape of input.
struct Prepared {
  Prepared(const Call& call, const TapFacts& facts)
      : problem(call.problem), threads(call.threads), routes(call, facts) {}

  Problem problem;
  int threads;
  Routes routes;
  Pages memory;
};

}  // namespace

class Filter::State {
 public:
  State(const ConstView& weight, const std::optional<ConstView>& bias, const Conv2dOptions& options,
        void* stream)
      : options_(options) {
    const StandardFloatMode mode;
    const Operation operation = Operation::of(weight.shape, options);
    check_weight(weight, options);
    resolve_threads(operation.name, options.threads);
    const Site site(weight.device, stream);
    const auto copy = [&](std::string_view name, const ConstView& view, const Dims& shape,
                          std::optional<ArrayCopy>& to) {
      check_view(operation(name), view, weight.dtype, shape);
      site.check(operation(name), view);
      return ConstView(to.emplace(view, stream).view());
    };
    if (bias)
      bias_ =
          copy("bias", *bias, {output_channels(weight.shape, options, operation.rank)}, own_bias_);
    weight_ = copy("weight", weight, weight.shape, own_weight_);
  }

  Layout output(const Layout& input) const { return conv2d_output(input, weight_, options_); }

  void run(const ConstView& input, const View& output, const Resources& resources) {
    const StandardFloatMode mode;
    const Call call(input, weight_, &output, options_);
    const Arrays arrays{input, weight_, bias_, output};
    call.check(arrays);
    call.run(arrays, resources, [&](const Operands& operands, const Site& site) {
      std::shared_ptr<const Prepared> prepared = find(call);
      if (!prepared) prepared = keep(prepare(call, operands, site, resources));
      prepared->routes.run(call, operands, site, resources, prepared->memory.data());
    });
  }

 private:
  std::shared_ptr<const Prepared> prepare(const Call& call, const Operands& operands,
                                          const Site& site, const Resources& resources) const {
    auto prepared = std::make_shared<Prepared>(
        call, site.is_cuda() ? unknown_taps(call.problem) : measure_taps(weight_, call));
    const Route& route = prepared->routes.usual();
    const std::size_t bytes = route.solution().executable->prepared_bytes();
    if (bytes > 0 && bytes <= options_.max_workspace) {
      prepared->memory = Pages(bytes);
      route.prepare(operands, site, resources, prepared->memory.data());
    }
    return prepared;
  }

  std::shared_ptr<const Prepared> find(const Call& call) {
    const std::lock_guard lock(fork_safe_mutex());
    const auto found = std::find_if(recent_.begin(), recent_.end(), [&](const auto& each) {
      return each->problem == call.problem && each->threads == call.threads;
    });
    if (found == recent_.end()) return nullptr;
    recent_.splice(recent_.begin(), recent_, found);
    return *found;
  }

  std::shared_ptr<const Prepared> keep(const std::shared_ptr<const Prepared>& prepared) {
    Recent dropped;  // Freed outside the lock.
    const std::lock_guard lock(fork_safe_mutex());
    recent_.push_front(prepared);
    auto end = recent_.begin();
    for (std::size_t count = 0, bytes = 0; end != recent_.end(); ++end) {
      bytes += (*end)->memory.size();
      if (++count > kKeptShapes || (count > 1 && bytes > options_.max_workspace)) break;
    }
    dropped.splice(dropped.end(), recent_, end, recent_.end());
    return prepared;
  }

  using Recent = std::list<std::shared_ptr<const Prepared>>;

  Conv2dOptions options_;
  std::optional<ArrayCopy> own_weight_;
  std::optional<ArrayCopy> own_bias_;
  ConstView weight_{nullptr, Layout(DType::float32, {})};
  std::optional<ConstView> bias_;
  Recent recent_;  // The latest first.
};

Filter::Filter(const ConstView& weight, const Conv2dOptions& options, const Resources& resources)
    : Filter(weight, std::nullopt, options, resources) {}

Filter::Filter(const ConstView& weight, const std::optional<ConstView>& bias,
               const Conv2dOptions& options, const Resources& resources)
    : state_(on_behalf_of(Operation::of(weight.shape, options).name, [&] {
        return std::make_shared<State>(weight, bias, options, resources.stream);
      })) {}

Layout Filter::output(const Layout& input) const { return state_->output(input); }

void Filter::operator()(const ConstView& input, const View& output,
                        const Resources& resources) const {
  state_->run(input, output, resources);
}

}  // namespace faltung
