// A PNG or JPEG file, whose pixels libvips decodes.
#pragma once

#include "formats/picture/wrapping.h"

namespace faltung::cli {

class PictureFile : public ImageFile {
 public:
  PictureFile(const InputFile& file, ReadOptions options);

  Page page(Index index) const override;
  RowReader rows(Index index) const override;
  Metadata metadata(Index index) const override;
  std::vector<std::string> left_out(Format format) const override;

  std::optional<Format> format() const { return file_.format(); }
  const Wrapping& wrapping() const { return wrapping_; }

 private:
  const InputFile& file_;
  ReadOptions options_;
  Wrapping wrapping_;
  std::string profile_;
  Page stored_;
  int orientation_;
};

}  // namespace faltung::cli
