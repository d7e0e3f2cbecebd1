// Reading and writing images, a few rows at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "files/input_file.h"
#include "files/output_file.h"
#include "formats/fits.h"
#include "formats/pixels.h"

namespace faltung::cli {

// "libvips 8.14.1", or that the build lacks it.
std::string image_support();

struct ReadOptions {
  std::optional<int> page;  // Of a TIFF, from 1. Without it, one with several is refused.
  bool lenient = false;     // Take what can be read of a damaged file.
  bool keep_cmyk = true;    // Else it becomes sRGB.
};

// Pixels come upright, with a palette looked up and at least 8 bits a sample. Those of a FITS file
// come in the file's order, scaled, and NaN where they are blank.
class ImageReader {
 public:
  // `file` must outlive it. Readers of one file may not take turns at it.
  ImageReader(const InputFile& file, const ReadOptions& options);

  const ImageShape& shape() const { return shape_; }
  const std::optional<FitsFile>& fits() const { return fits_; }

  // It has GeoTIFF's tags, which libvips does not pass on.
  bool georeferenced() const { return georeferenced_; }

  // Puts each row where `place` says. Rows may be skipped, but not read again.
  void read(Index first, Index count, const std::function<std::byte*(Index row)>& place) const;

  // Starts from the top again.
  ImageReader reopened() const { return {*file_, options_}; }

  struct Decoder;
  const Decoder& decoder() const { return *decoder_; }

 private:
  const InputFile* file_;
  ReadOptions options_;
  std::optional<FitsFile> fits_;
  std::shared_ptr<Decoder> decoder_;
  ImageShape shape_;
  bool georeferenced_ = false;
};

struct WriteOptions {
  int quality = 95;       // Of a JPEG. From 90 up, colour keeps its full resolution.
  bool compress = false;  // A TIFF, without loss.
};

// An image on its way to a file.
struct Picture {
  ImageShape shape;
  RowSource rows;
  const ImageReader* origin = nullptr;  // Whose metadata it keeps.
};

// Throws Error if the format cannot hold such an image.
void check_fits_in(Format format, const ImageShape& shape);

void write_image(OutputFile& file, Format format, const Picture& picture,
                 const WriteOptions& options);

// The part of write_image() that needs libvips: PNG, JPEG and TIFF.
void encode(OutputFile& file, Format format, const Picture& picture, const WriteOptions& options);

}  // namespace faltung::cli
