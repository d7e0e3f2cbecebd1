#include "formats/npy/npy_image.h"

#include <faltung/error.h>

#include <cstring>

#include "formats/npy/npy.h"
#include "formats/samples.h"

namespace faltung::cli {
namespace {

// No image is this narrow, and colours with alpha are no more.
constexpr Index kMostUnnamedChannels = 4;

bool ends_in_channels(const Dims& shape, std::optional<int> axis) {
  const int rank = shape.size();
  if (!axis) return rank > 2 && shape[rank - 1] <= kMostUnnamedChannels;
  const int from_start = *axis < 0 ? *axis + rank : *axis;
  if (rank < 3 || from_start < 0 || from_start >= rank || from_start == rank - 2) {
    throw Error("--channel-axis must leave the rows and columns of shape " + to_string(shape) +
                " side by side");
  }
  return from_start == rank - 1;
}

class ArrayFile : public ImageFile {
 public:
  ArrayFile(InputFile& file, const ReadOptions& options) : file_(file) {
    file.make_seekable();
    header_ = read_npy_header(file.stream());
    start_ = ftello(file.stream());
    const Dims& shape = header_.shape;
    if (shape.size() == 0) throw Error("the array is a single number, not an image");
    if (element_count(shape) == 0) throw Error("the array is empty");
    int rank = shape.size();
    if (ends_in_channels(shape, options.channel_axis)) page_.channels = shape[--rank];
    page_.width = shape[--rank];
    page_.height = rank > 0 ? shape[--rank] : 1;
    if (page_.channels > 1) page_.colour = page_.channels == 3 ? Colour::rgb : Colour::bands;
    page_.sample = sample_of(header_.kind, header_.item_size).value_or(Sample::uint8);
    page_.measured = header_.kind == 'b';
    check_size(page_);
    stack_.assign(shape.begin(), shape.begin() + rank);
    own_shape_.assign(shape.begin(), shape.end());
    if (const std::optional<Index> picked = picked_page(options, pages())) {
      first_ = *picked;
      stack_.clear();
      own_shape_.erase(own_shape_.begin(), own_shape_.begin() + rank);
    }
    if (header_.fortran_order) whole_ = file.read(start_, element_count(shape) * header_.item_size);
  }

  const std::vector<Index>& own_shape() const { return own_shape_; }

  std::vector<Index> stack() const override { return stack_; }
  Page page(Index /*index*/) const override { return page_; }

  RowReader rows(Index index) const override {
    return [this, top = (first_ + index) * page_.height](Index first, Index count,
                                                         const RowPlace& place) {
      for (Index row = first; row < first + count; ++row) read_row(top + row, place(row));
    };
  }

  std::vector<std::string> left_out(Format /*format*/) const override {
    if (pages() * page_.bytes() == element_count(header_.shape) * header_.item_size) return {};
    return {kOtherPages};
  }

 private:
  void read_row(Index row, std::byte* to) const {
    if (header_.fortran_order) {
      for (Index i = 0; i < page_.row_samples(); ++i) {
        const Index at = in_fortran_order(row * page_.row_samples() + i);
        std::memcpy(to + i * header_.item_size, &whole_[at * header_.item_size], header_.item_size);
      }
    } else {
      file_.read_exactly(start_ + row * page_.row_bytes(), to, page_.row_bytes());
    }
    if (header_.swapped) swap_bytes(page_.sample, to, page_.row_samples());
  }

  Index in_fortran_order(Index element) const {
    Index place = 0;
    for (int axis = header_.shape.size() - 1; axis >= 0; --axis) {
      place = place * header_.shape[axis] + element % header_.shape[axis];
      element /= header_.shape[axis];
    }
    return place;
  }

  const InputFile& file_;
  NpyHeader header_;
  Index start_ = 0;  // Of the data, in bytes.
  Index first_ = 0;
  Page page_;
  std::vector<Index> stack_;
  std::vector<Index> own_shape_;
  std::string whole_;  // In Fortran order a row is spread over all the file.
};

std::vector<Index> shape_of(const Picture& picture) {
  if (const auto* array = dynamic_cast<const ArrayFile*>(picture.origin)) return array->own_shape();
  const Page page = picture.page(0);
  std::vector<Index> shape = picture.stack();
  shape.insert(shape.end(), {page.height, page.width});
  if (page.channels > 1) shape.push_back(page.channels);
  return shape;
}

}  // namespace

std::unique_ptr<ImageFile> open_array(InputFile& file, const ReadOptions& options) {
  return std::make_unique<ArrayFile>(file, options);
}

void write_array(OutputFile& file, const Picture& picture) {
  const Page page = picture.page(0);
  Appender appender(file, 0);
  appender.append(
      npy_preamble(kind_of(page.sample), bytes_of(page.sample), Dims(shape_of(picture))));
  for (Index index = 0; index < picture.pages(); ++index) {
    for (Index row = 0; row < page.height; ++row)
      std::copy_n(picture.row(index, row), page.row_bytes(), appender.room(page.row_bytes()));
  }
  appender.flush();
}

}  // namespace faltung::cli
