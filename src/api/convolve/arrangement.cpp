#include "api/convolve/arrangement.h"

#include <span>

#include "core/walk.h"

namespace faltung {
namespace {

// Fewer interleaved signals would leave most of a vector idle as a plane's columns.
constexpr Index kLeastColumns = 8;

}  // namespace

Arrangement::Arrangement(const Layout& input, const Layout& mask, const Layout& weight,
                         const Layout& output, const Dims& sliding, const Dims& before) {
  for (int at = 0; at < output.shape.size(); ++at) {
    const auto stride = [&](const Layout& each) {
      return each.shape[at] > 1 ? each.strides[at] : 0;
    };
    Role role{output.shape[at], stride(input), stride(weight), stride(output), stride(mask)};
    if (sliding[at] == 1) {
      role.axis =
          Axis{input.shape[at], weight.shape[at], 1, 1, before[at]}.with_outputs(role.count);
      role.origin = at;
      depth_ = std::exchange(rows_, std::exchange(cols_, role));
    } else if (role.count > 1) {
      add_other(role);
    }
  }
  // A plane needs two axes, and the longest of the batch serves for a missing one.
  for (Role* missing : {&cols_, &rows_}) {
    if (missing->origin >= 0) continue;
    *missing = take_longest([&](const Role& role) {
      return role.weight == 0 &&
             (role.count >= kLeastColumns || std::abs(role.output) > std::abs(cols_.output));
    });
    missing->axis = {missing->count};
  }
  for (const auto& [outer, inner] :
       {std::pair{&rows_, &cols_}, std::pair{&depth_, &rows_}, std::pair{&rows_, &cols_}}) {
    if (outer->count > 1 && inner->count > 1 && std::abs(outer->output) < std::abs(inner->output))
      std::swap(*outer, *inner);
  }
  // Planes that are interleaved, as colours are, go fastest as channels.
  groups_ = take_longest([&](const Role& role) {
    return role.input != 0 && (role.weight != 0 || std::abs(role.input) < std::abs(cols_.input));
  });
  filters_ = take_longest([&](const Role& role) {
    const bool follow =
        groups_.weight == role.count * role.weight && groups_.output == role.count * role.output;
    return role.input == 0 && role.weight != 0 && (groups_.count == 1 || follow);
  });
  batch_ = take_longest([](const Role& role) { return role.weight == 0; });
}

// Axes that follow one another in all arrays become one.
void Arrangement::add_other(const Role& role) {
  for (Role& outer : std::span(others_.data(), other_count_)) {
    if (outer.input == role.count * role.input && outer.weight == role.count * role.weight &&
        outer.output == role.count * role.output && outer.mask == role.count * role.mask) {
      outer = {outer.count * role.count, role.input, role.weight, role.output, role.mask};
      return;
    }
  }
  others_[other_count_++] = role;
}

template <class Test>
Arrangement::Role Arrangement::take_longest(const Test& test) {
  Role* longest = nullptr;
  for (Role& role : std::span(others_.data(), other_count_)) {
    if (test(role) && (longest == nullptr || role.count > longest->count)) longest = &role;
  }
  return longest == nullptr ? Role{} : std::exchange(*longest, others_[--other_count_]);
}

void Arrangement::describe(Problem& problem) const {
  problem.batch = batch_.count;
  problem.groups = groups_.count;
  problem.out_channels = filters_.count;
  problem.volume = depth_.origin >= 0;
  problem.depth = depth_.axis;
  problem.rows = rows_.axis;
  problem.cols = cols_.axis;
}

Dims Arrangement::origins() const {
  Dims axes;
  for (const Role* role : {&depth_, &rows_, &cols_}) {
    if (role->origin >= 0) axes.push_back(role->origin);
  }
  return axes;
}

Index Arrangement::repeats() const {
  Index count = 1;
  for (const Role& role : std::span(others_.data(), other_count_)) count *= role.count;
  return count;
}

Operands Arrangement::operands(const ConstView& input, const ConstView& mask,
                               const ConstView& weight, const View& output, Index repeat) const {
  Role start;
  for (const Role& role : std::span(others_.data(), other_count_)) {
    start.input += repeat % role.count * role.input;
    start.weight += repeat % role.count * role.weight;
    start.output += repeat % role.count * role.output;
    start.mask += repeat % role.count * role.mask;
    repeat /= role.count;
  }
  const Role& channel = filters_.count > 1 ? filters_ : groups_;
  const auto col = [](Index stride, Index count) { return count > 1 ? stride : 1; };
  return {.input = {advanced(input.data, input.dtype, start.input),
                    batch_.input,
                    {groups_.input, rows_.input, col(cols_.input, cols_.axis.input)},
                    depth_.input},
          .weight = {advanced(weight.data, weight.dtype, start.weight),
                     channel.weight,
                     {0, rows_.weight, col(cols_.weight, cols_.axis.kernel)},
                     depth_.weight},
          .output = {advanced(output.data, output.dtype, start.output),
                     batch_.output,
                     {channel.output, rows_.output, col(cols_.output, cols_.count)},
                     depth_.output},
          .mask = {advanced(mask.data, mask.dtype, start.mask),
                   batch_.mask,
                   {groups_.mask, rows_.mask, cols_.mask},
                   depth_.mask}};
}

}  // namespace faltung
