#include "compose/io.h"

#include "core/dispatch.h"
#include "core/walk.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "runtime/host.h"

namespace faltung::compose {
namespace {

constexpr Index kTaskElements = 1 << 15;
constexpr Index kBatchElements = 1536;  // They stay in the first-level cache.
constexpr Index kLeastPixels = 16;

bool has_pixels(const Layout& array) {
  return array.shape.size() == 4 && array.shape[1] > 1 && array.shape[1] <= kMostColours &&
         array.shape[3] >= kLeastPixels && array.strides[1] == 1 &&
         array.strides[3] == array.shape[1];
}

// Between a stored array's pixels and a stage's planes, in whichever direction is `reads`. Pixels
// are converted as they lie, since only floats have quick shuffles.
void convert_pixels(ConvertRun convert, const ConstView& from, const View& to, bool reads) {
  const Conversions& real = cpu::conversions(reads ? to.dtype : from.dtype);
  const Index channels = to.shape[1];
  const Strides pixels{1, 0, channels};
  alignas(kCacheLine) double batch[kBatchElements];
  for (Index line = 0; line < to.shape[0] * to.shape[2]; ++line) {
    for_each_part(to.shape[3], kBatchElements / channels / kLeastPixels * kLeastPixels,
                  [&](Range part) {
                    const auto start = [&](const auto& view) {
                      return advanced(view.data, view.dtype,
                                      line / to.shape[2] * view.strides[0] +
                                          line % to.shape[2] * view.strides[2] +
                                          part.first * view.strides[3]);
                    };
                    const Extents size{channels, 1, part.count};
                    if (reads) {
                      convert(start(from), batch, {part.count * channels});
                      real.copy({batch, pixels}, {start(to), {to.strides[1], 0, 1}}, size);
                    } else {
                      real.copy({start(from), {from.strides[1], 0, 1}}, {batch, pixels}, size);
                      convert(batch, start(to), {part.count * channels});
                    }
                  });
  }
}

void convert_runs(ConvertRun convert, const ConstView& from, const View& to) {
  if (has_pixels(from) && to.strides[3] == 1 && is_real(to.dtype))
    return convert_pixels(convert, from, to, true);
  if (has_pixels(to) && from.strides[3] == 1 && is_real(from.dtype))
    return convert_pixels(convert, from, to, false);
  const auto from_size = static_cast<Index>(size_of(from.dtype));
  const auto to_size = static_cast<Index>(size_of(to.dtype));
  walk(from, to, [&](Index source, Index target, Steps steps) {
    convert(static_cast<const std::byte*>(from.data) + source * from_size,
            static_cast<std::byte*>(to.data) + target * to_size, steps);
    return true;
  });
}

// Tasks are cut along the outermost axis that has enough for every worker, or else the longest.
template <class Copy>
void share(const ConstView& from, const View& to, const Team& team, const Copy& copy) {
  const Index tasks = element_count(to.shape) / kTaskElements;
  if (tasks < 2) return copy(from, to);
  const auto merit = [&](int axis) {
    return std::pair(std::min<Index>(to.shape[axis], 4 * Index{team.size()}),
                     std::abs(to.strides[axis]));
  };
  int cut = 0;
  for (int axis = 1; axis < to.shape.size(); ++axis) cut = merit(axis) > merit(cut) ? axis : cut;
  const Index length = to.shape[cut];
  const Index size = ceil_div(length, tasks);
  team.for_each(ceil_div(length, size), [&](Index task, int /*worker*/) {
    const auto [first, count] = part_of(length, size, task);
    copy(sliced(from, cut, first, count), sliced(to, cut, first, count));
  });
}

void convert_all(ConvertRun convert, const ConstView& from, const View& to, const Team& team) {
  share(from, to, team, [&](const ConstView& source, const View& target) {
    convert_runs(convert, source, target);
  });
}

// The kernels take the last three axes at once.
void copy_blocks(const ConstView& from, const View& to, int axis) {
  if (axis + 3 < to.shape.size()) {
    for (Index i = 0; i < to.shape[axis]; ++i)
      copy_blocks(sliced(from, axis, i, 1), sliced(to, axis, i, 1), axis + 1);
    return;
  }
  const auto strides = [&](const Layout& each) {
    return Strides{each.strides[axis], each.strides[axis + 1], each.strides[axis + 2]};
  };
  const Extents size{to.shape[axis], to.shape[axis + 1], to.shape[axis + 2]};
  const Conversions& real = cpu::conversions(to.dtype);
  from.data == nullptr ? real.clear({to.data, strides(to)}, size)
                       : real.copy({from.data, strides(from)}, {to.data, strides(to)}, size);
}

// Calls visit(source, target) for the evenly strided pieces of a box. Those of zeros have no data.
template <class Visit>
void for_each_piece(const ConstView& from, Border border, Box box, const View& to,
                    const Visit& visit) {
  if (box.empty()) return visit(from, to);
  const int axis = to.shape.size() - static_cast<int>(box.size());
  for_each_run(box.front(), from.shape[axis], border, [&](Index at, const Run& run) {
    const View piece = sliced(to, axis, at, run.count);
    if (run.zeros)
      return visit(ConstView(nullptr, {from.dtype, piece.shape, filled(piece.shape, 0)}), piece);
    for_each_piece(sliced(from, axis, run.source, run.count, run.source_step), border,
                   box.subspan(1), piece, visit);
  });
}

}  // namespace

Reader::Reader(DType stored, DType real)
    : convert_(cpu::conversions(real).read[static_cast<int>(stored)]),
      fill_(cpu::conversions(real).read[static_cast<int>(DType::float64)]) {}

void Reader::operator()(const ConstView& from, const View& to, const Team& team) const {
  convert_all(convert_, from, to, team);
}

void Reader::operator()(const ConstView& from, const Surround& surround, Box box, const View& to,
                        const Team& team) const {
  for_each_piece(from, surround.border, box, to, [&](ConstView source, const View& target) {
    if (source.data != nullptr) return convert_all(convert_, source, target, team);
    source = {&surround.fill, source.shape, source.strides};
    convert_all(fill_, source, target, team);
  });
}

Writer::Writer(DType real, DType stored, Rounding rounding)
    : convert_(cpu::conversions(real).write[static_cast<int>(stored)][static_cast<int>(rounding)]) {
}

void Writer::operator()(const ConstView& from, const View& to, const Team& team) const {
  convert_all(convert_, from, to, team);
}

void copy(const ConstView& from, const View& to, const Context& context) {
  if (to.device.kind != Device::Kind::cpu) return cuda::copy_elements(from, to, context.stream);
  share(from, to, context.team,
        [](const ConstView& source, const View& target) { copy_blocks(source, target, 0); });
}

void copy(const ConstView& from, Border border, Box box, const View& to, const Context& context) {
  for_each_piece(from, border, box, to, [&](const ConstView& source, const View& target) {
    copy(source, target, context);
  });
}

}  // namespace faltung::compose
