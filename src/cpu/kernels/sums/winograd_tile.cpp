#include "cpu/kernels/sums/winograd_tile.h"

#include <algorithm>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/winograd_tile.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

#include "codelets/winograd.inc"

// The vectors of one tile among pixels.
template <class T>
struct PixelSquare {
  HWY_INLINE T* at(int row, int col) const {
    return pixels.data + row * pixels.stride.row + col * pixels.stride.col;
  }
  // Or else the compiler keeps every address of a tile, on the stack.
  HWY_INLINE PixelSquare afresh() const { return {{opaque(pixels.data), pixels.stride}}; }

  Planes<T> pixels;
};

// The same among points.
template <class T, int RowStep, int ColStep>
struct PointSquare {
  static constexpr WinogradAxes kAxes{{RowStep}, {ColStep}};

  HWY_INLINE T* at(int row, int col) const {
    const Index down = std::min<Index>(row, kWinogradSide - 1);
    const Index across = std::min<Index>(col, kWinogradSide - 1);
    const Range shared = kAxes.points_of(down * kWinogradSide + across);
    const Index place = (row - down) * kAxes.cols.points_of(across).count + col - across;
    return points.data + shared.first * points.point_pitch +
           ((points.first_tile + tile) * shared.count + place) * points.pitch;
  }
  HWY_INLINE PointSquare afresh() const { return {moved(points, 0), tile}; }

  static HWY_INLINE Points<T> moved(Points<T> points, Index channel) {
    points.data = opaque(points.data + channel);
    return points;
  }

  Points<T> points;
  Index tile;
};

// Applies a transform to the columns of a square of vectors, and another to the rows.
template <class T, int FromRows, int ToRows, int FromCols, int ToCols, class From, class To>
HWY_INLINE void transform_square(void (&down)(const Vec<T> (&)[FromRows], Vec<T> (&)[ToRows]),
                                 void (&across)(const Vec<T> (&)[FromCols], Vec<T> (&)[ToCols]),
                                 const From& from, const To& to, const T* shift) {
  const Tag<T> d;
  Vec<T> between[ToRows][FromCols];
  FALTUNG_UNROLL
  for (int col = 0; col < FromCols; ++col) {
    Vec<T> column[FromRows];
    Vec<T> result[ToRows];
    const From source = from.afresh();
    FALTUNG_UNROLL
    for (int row = 0; row < FromRows; ++row) column[row] = hn::Load(d, source.at(row, col));
    down(column, result);
    FALTUNG_UNROLL
    for (int row = 0; row < ToRows; ++row) between[row][col] = result[row];
  }
  FALTUNG_UNROLL
  for (int row = 0; row < ToRows; ++row) {
    Vec<T> result[ToCols];
    across(between[row], result);
    const To target = to.afresh();
    FALTUNG_UNROLL
    for (int col = 0; col < ToCols; ++col) {
      hn::Store(shift == nullptr ? result[col] : result[col] + hn::LoadU(d, shift), d,
                target.at(row, col));
    }
  }
}

// The error that each pixel or tap along an axis brings, measured with one at a time, is one of a
// few shares.
template <std::size_t Count>
struct Shares {
  std::array<double, 3> sizes;
  std::array<int, Count> kinds;
};
template <int Step>
inline constexpr auto kInputShares = Shares<6>{{0.03, 0.09, 0.4}, {0, 1, 2, 2, 1, 0}};
template <>
inline constexpr auto kInputShares<2> = Shares<9>{{0.05, 0.12, 0.26}, {0, 0, 2, 0, 2, 0, 1, 0, 0}};
inline constexpr Shares<3> kTapShares{{1, 0.25, 0}, {0, 1, 0}};

template <class T, const auto& Down, const auto& Across>
HWY_INLINE Vec<T> energy_of(PixelSquare<const T> square) {
  const Tag<T> d;
  constexpr auto kRows = std::ssize(Down.kinds);
  constexpr auto kCols = std::ssize(Across.kinds);
  Vec<T> sums[3][3];
  FALTUNG_UNROLL
  for (int i = 0; i < 9; ++i) sums[i / 3][i % 3] = hn::Zero(d);
  FALTUNG_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const PixelSquare<const T> source = square.afresh();
    FALTUNG_UNROLL
    for (int col = 0; col < kCols; ++col) {
      const Vec<T> value = in_register(hn::Load(d, source.at(row, col)));
      Vec<T>& sum = sums[Down.kinds[row]][Across.kinds[col]];
      sum = hn::MulAdd(value, value, sum);
    }
  }
  Vec<T> all = hn::Zero(d);
  FALTUNG_UNROLL
  for (int i = 0; i < 9; ++i) {
    const auto share = static_cast<T>(Down.sizes[i / 3] * Across.sizes[i % 3]);
    if (share > 0) all = hn::MulAdd(sums[i / 3][i % 3], hn::Set(d, share), all);
  }
  return all;
}

template <class T, int RowStep, int ColStep>
struct TileTransforms {
  using Down = winograd::Transforms<Vec<T>, RowStep>;
  using Across = winograd::Transforms<Vec<T>, ColStep>;

  static void inputs(Planes<const T> from, Points<T> to, Extents size) {
    using Square = PointSquare<T, RowStep, ColStep>;
    for (Index row = 0; row < size.rows; ++row) {
      for (Index col = 0; col < size.cols; ++col) {
        for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
          transform_square<T>(
              Down::input, Across::input,
              PixelSquare<const T>{from.at(channel, 4 * row * RowStep, 4 * col * ColStep)},
              Square{Square::moved(to, channel), row * size.cols + col}, nullptr);
        }
      }
    }
  }

  static void filters(Planes<const T> from, Points<T> to, Extents size) {
    using Square = PointSquare<T, 1, 1>;
    for (Index row = 0; row < size.rows; ++row) {
      for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
        transform_square<T>(Down::filter, Across::filter,
                            PixelSquare<const T>{from.at(channel, 3 * row)},
                            Square{Square::moved(to, channel), row}, nullptr);
      }
    }
  }

  static void input_energies(Planes<const T> from, Points<T> to, Extents size) {
    for (Index row = 0; row < size.rows; ++row) {
      for (Index col = 0; col < size.cols; ++col) {
        T* const point = to.data + (to.first_tile + row * size.cols + col) * to.pitch;
        for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
          hn::Store(energy_of<T, kInputShares<RowStep>, kInputShares<ColStep>>(
                        {from.at(channel, 4 * row * RowStep, 4 * col * ColStep)}),
                    Tag<T>(), point + channel);
        }
      }
    }
  }

  // Channels with the same values have the same errors, which add up where their filters are alike.
  // The energy of the filters' sum shows that: by chance it is seldom twice the sum of theirs.
  static void filter_energies(Planes<T> from, Points<T> to, Extents size, T passes) {
    const Tag<T> d;
    for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
      HWY_ALIGN T stacked[9 * kLanes<T>] = {};
      Vec<T> apart = hn::Set(d, std::numeric_limits<T>::min());
      for (Index row = 0; row < size.rows; ++row) {
        const PixelSquare<T> square{from.at(channel, 3 * row)};
        const Vec<T> energy = energy_of<T, kTapShares, kTapShares>({square.pixels.read_only()});
        hn::Store(energy, d, to.data + row * to.pitch + channel);
        apart = apart + energy;
        FALTUNG_UNROLL
        for (int tap = 0; tap < 9; ++tap) {
          T* const sum = stacked + tap * kLanes<T>;
          const Vec<T> value = hn::Load(d, square.at(tap / 3, tap % 3));
          hn::Store(hn::Load(d, sum) + value, d, sum);
          hn::Store(hn::Abs(value), d, square.at(tap / 3, tap % 3));
        }
      }
      const Vec<T> together =
          energy_of<T, kTapShares, kTapShares>({{stacked, {0, 3 * kLanes<T>, kLanes<T>}}});
      const Vec<T> likeness = together / (apart + apart);
      // Where all 32 of this pass are alike, so may those of the others be.
      const Vec<T> across = likeness * likeness * hn::Set(d, passes / 256);
      // Equal terms also round a running sum the same way, time after time.
      const Vec<T> drift = hn::Max(hn::Set(d, 1), likeness * hn::Set(d, T{0.4}));
      const Vec<T> factor = drift * hn::Max(hn::Set(d, 1), hn::Max(likeness, likeness * across));
      for (Index row = 0; row < size.rows; ++row) {
        T* const energy = to.data + row * to.pitch + channel;
        hn::Store(hn::Load(d, energy) * factor, d, energy);
      }
    }
  }

  static void outputs(Points<const T> from, const T* bias, Planes<T> to, Extents size) {
    using Square = PointSquare<const T, RowStep, ColStep>;
    for (Index row = 0; row < size.rows; ++row) {
      for (Index col = 0; col < size.cols; ++col) {
        for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
          transform_square<T>(Down::output, Across::output,
                              Square{Square::moved(from, channel), row * size.cols + col},
                              PixelSquare<T>{to.at(channel, 4 * row, 4 * col)}, bias + channel);
        }
      }
    }
  }

  static constexpr WinogradKernels<T> kKernels{inputs, filters, input_energies, filter_energies,
                                               outputs};
};

template <class T>
void get_winograd_kernels(WinogradTable<T>& table) {
  table = {TileTransforms<T, 1, 1>::kKernels, TileTransforms<T, 1, 2>::kKernels,
           TileTransforms<T, 2, 1>::kKernels, TileTransforms<T, 2, 2>::kKernels};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
WinogradKernels<T> winograd_kernels(WinogradAxes axes) {
  const WinogradTable<T> table = FALTUNG_KERNELS(get_winograd_kernels, WinogradTable<T>);
  return table.at(2 * (axes.rows.step - 1) + axes.cols.step - 1);
}

template WinogradKernels<float> winograd_kernels(WinogradAxes axes);
template WinogradKernels<double> winograd_kernels(WinogradAxes axes);

}  // namespace faltung::cpu
#endif
