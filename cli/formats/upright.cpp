#include "formats/upright.h"

#include <cstring>
#include <memory>
#include <utility>

#include "files/input_file.h"

namespace faltung::cli {
namespace {

// Of the stored rows that are read at a time.
constexpr Index kBatchBytes = Index{8} << 20;

class Turner {
 public:
  Turner(RowReader rows, Page stored, int orientation)
      : rows_(std::move(rows)),
        stored_(std::move(stored)),
        transposed_(orientation >= 5),
        columns_backwards_(orientation == 2 || orientation == 3 || orientation >= 7),
        rows_backwards_(orientation == 3 || orientation == 4 || orientation == 6 ||
                        orientation == 7) {}

  void read(Index first, Index count, const RowPlace& place) {
    if (!copy_) copy_.emplace("", copy_rows());
    if (transposed_) {
      read_columns(*copy_, first, count, place);
    } else {
      read_rows(*copy_, first, count, place);
    }
  }

 private:
  File copy_rows() const {
    File file = scratch_file();
    const Index bytes = stored_.row_bytes();
    const Index batch = std::min(1 + kBatchBytes / bytes, stored_.height);
    std::vector<std::byte> rows(batch * bytes);
    for (Index top = 0; top < stored_.height; top += batch) {
      const Index count = std::min(batch, stored_.height - top);
      rows_(top, count, rows_at(rows.data(), top, bytes));
      append_to_scratch(file.get(), {reinterpret_cast<const char*>(rows.data()),
                                     static_cast<std::size_t>(count * bytes)});
    }
    return file;
  }

  // Calls `take` with each of these pixels of a row, and its place among them once they are turned.
  template <class Take>
  void each_pixel(const InputFile& copy, Index row, Index first, Index count, const Take& take) {
    const Index size = stored_.pixel_bytes();
    const Index top = rows_backwards_ ? stored_.height - 1 - row : row;
    const Index left = columns_backwards_ ? stored_.width - first - count : first;
    pixels_.resize(count * size);
    copy.read_exactly(top * stored_.row_bytes() + left * size, pixels_.data(), count * size);
    for (Index i = 0; i < count; ++i)
      take(&pixels_[(columns_backwards_ ? count - 1 - i : i) * size], i);
  }

  void read_rows(const InputFile& copy, Index first, Index count, const RowPlace& place) {
    const Index size = stored_.pixel_bytes();
    for (Index row = first; row < first + count; ++row) {
      std::byte* to = place(row);
      each_pixel(copy, row, 0, stored_.width,
                 [&](const std::byte* pixel, Index i) { std::memcpy(to + i * size, pixel, size); });
    }
  }

  void read_columns(const InputFile& copy, Index first, Index count, const RowPlace& place) {
    const Index size = stored_.pixel_bytes();
    std::vector<std::byte*> to(count);
    for (Index i = 0; i < count; ++i) to[i] = place(first + i);
    for (Index row = 0; row < stored_.height; ++row) {
      each_pixel(copy, row, first, count, [&](const std::byte* pixel, Index i) {
        std::memcpy(to[i] + row * size, pixel, size);
      });
    }
  }

  RowReader rows_;
  Page stored_;
  bool transposed_;
  bool columns_backwards_;  // Of the stored image, as are the rows.
  bool rows_backwards_;
  std::optional<InputFile> copy_;
  std::vector<std::byte> pixels_;
};

}  // namespace

Page upright(Page stored, int orientation) {
  if (orientation >= 5) std::swap(stored.width, stored.height);
  return stored;
}

RowReader upright(RowReader rows, const Page& stored, int orientation) {
  if (orientation == 1) return rows;
  return std::bind_front(&Turner::read,
                         std::make_shared<Turner>(std::move(rows), stored, orientation));
}

}  // namespace faltung::cli
