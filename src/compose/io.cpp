#include "compose/io.h"

#include "core/dispatch.h"
#include "cpu/backend.h"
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
void convert_all(ConvertRun convert, const ConstView& from, const View& to, const Team& team) {
  const Index tasks = element_count(to.shape) / kTaskElements;
  if (tasks < 2) return convert_runs(convert, from, to);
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
    convert_runs(convert, sliced(from, cut, first, count), sliced(to, cut, first, count));
  });
}

}  // namespace

Reader::Reader(DType stored, DType real)
    : convert_(cpu::conversions(real).read[static_cast<int>(stored)]),
      fill_(cpu::conversions(real).read[static_cast<int>(DType::float64)]) {}

void Reader::operator()(const ConstView& from, const View& to, const Team& team) const {
  convert_all(convert_, from, to, team);
}

void Reader::operator()(const ConstView& from, const Surround& surround, Pair corner,
                        const View& to, const Team& team) const {
  const int down = to.shape.size() - 2;
  const int across = down + 1;
  const auto runs = [&](int axis, Index first, const auto& visit) {
    for_each_run({first, 1, to.shape[axis]}, from.shape[axis], surround.border, visit);
  };
  runs(down, corner.height, [&](Index row, const Run& rows) {
    runs(across, corner.width, [&](Index col, const Run& cols) {
      const View piece = sliced(sliced(to, down, row, rows.count), across, col, cols.count);
      if (rows.zeros || cols.zeros) {
        ConstView constant(&surround.fill, piece.shape, piece.strides);
        for (int axis = 0; axis <= across; ++axis) constant.strides[axis] = 0;
        return convert_all(fill_, constant, piece, team);
      }
      const ConstView band = sliced(from, down, rows.source, rows.count, rows.source_step);
      convert_all(convert_, sliced(band, across, cols.source, cols.count, cols.source_step), piece,
                  team);
    });
  });
}

Writer::Writer(DType real, DType stored, Rounding rounding)
    : convert_(cpu::conversions(real).write[static_cast<int>(stored)][static_cast<int>(rounding)]) {
}

void Writer::operator()(const ConstView& from, const View& to, const Team& team) const {
  convert_all(convert_, from, to, team);
}

}  // namespace faltung::compose
