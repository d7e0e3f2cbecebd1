#include "commands/convert.h"

#include <faltung/threads.h>

#include <algorithm>
#include <set>

#include "formats/formats.h"
#include "messages.h"

namespace faltung::cli {
namespace {

class Losses {
 public:
  explicit Losses(bool in_place) : in_place_(in_place) {}

  void add(const std::string& what) {
    if (in_place_)
      throw Error("writing over the input would lose " + what + "; name another output");
    if (what != kOtherPages) parts_.insert(what);
  }

  void report(const std::string& output) const {
    const std::string start = "note: " + output + " lacks ";
    for (const std::string& what : parts_) tell(start + what);
  }

 private:
  bool in_place_;
  std::set<std::string> parts_;
};

void convert_pages(Job& job, const FileArguments& arguments, const Conversion& conversion,
                   int threads) {
  ReadOptions reading = arguments.read;
  reading.destination = job.format;
  reading.wants_colours = conversion.wants_colours;
  reading.volume = conversion.volume;
  const std::unique_ptr<ImageFile> image = open_image(job.input, reading);

  if (conversion.works_round_holes && image->has_mask()) {
    throw Error(
        "its holes are in a mask, and only those that are NaN or a no-data value can be left out; "
        "make a copy with gdalwarp -dstnodata VALUE");
  }

  const bool in_place = replaces(job.output, job.input);
  Losses losses(in_place);
  if (in_place && job.format != job.input.format())
    losses.add("its format, as the output would be " + name_of(job.format));
  for (const std::string& what : image->left_out(job.format)) losses.add(what);
  if (job.format == Format::tiff &&
      std::ranges::count_if(image->stack(), [](Index length) { return length > 1; }) > 1)
    losses.add("the stack's axes, as its pages lie in one row");
  if (!in_place) {
    for (const std::string& what : image->left_behind()) losses.add(what);
  }

  Picture picture{.page = [&](Index index) { return conversion.to(image->page(index)); },
                  .row = {},
                  .origin = image.get(),
                  .gain = conversion.gain,
                  .lose = std::bind_front(&Losses::add, &losses)};
  check_fits_in(job.format, picture);

  std::atomic<Index> clipped = 0;
  const Index pages = image->pages();
  const StackRows rows =
      conversion.rows({*image, [&](Index index) { return conversion.from(image->page(index)); },
                       picture.page, threads, clipped});
  double height = 1;
  picture.row = [&](Index index, Index row) {
    if (row == 0) height = static_cast<double>(picture.page(index).height);
    const std::byte* pixels = rows(index, row);
    if (conversion.shows_progress) return pixels;
    job.progress.show((static_cast<double>(index) + static_cast<double>(row + 1) / height) /
                      static_cast<double>(pages));
    return pixels;
  };

  const bool gzipped = job.format == Format::fits &&
                       (named_gzipped(job.output) ||
                        (in_place && job.input.gzipped() && arguments.write.compress != false));
  OutputFile file(job.output, gzipped);
  WriteOptions writing = arguments.write;
  writing.tiled_fits = job.output.ends_with(".fz");
  write_image(file, job.format, picture, writing);
  file.commit();
  job.progress.erase();

  losses.report(job.output);
  if (const std::string stale = remove_stale_previews(job.output, job.format); !stale.empty())
    tell("note: removed " + stale + ", whose overviews showed the old " + job.output);
  if (const std::string note = image->note(job.format); !note.empty())
    tell("note: " + job.output + " " + note);
  const Sample sample = picture.page(0).sample;
  if (job.format == Format::jpeg && sample == Sample::uint16)
    tell("note: " + job.output + " has 8 bits a sample, as JPEG cannot hold 16");
  if (clipped == 0) return;
  tell("note: " + job.output + " has " + std::to_string(clipped) +
       (clipped == 1 ? " sample" : " samples") + " clipped to the range of " + name_of(sample) +
       "; --type float32 keeps such values" +
       (holds_floats(job.format) ? "" : " in a TIFF or FITS file"));
}

}  // namespace

void convert(Job& job, const FileArguments& arguments, const Conversion& conversion, int threads) {
  naming(job.input.path(), [&] {
    convert_pages(job, arguments, conversion, threads > 0 ? threads : default_threads());
  });
}

}  // namespace faltung::cli
