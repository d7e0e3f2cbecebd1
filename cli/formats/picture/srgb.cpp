#include "formats/picture/srgb.h"

#include "formats/picture/vips_support.h"

namespace faltung::cli {
namespace {

using Conversion = std::function<int(VipsImage* in, VipsImage** out)>;

// All rows of a call are converted at once, as a colour transform takes long to set up.
RowReader converted(RowReader rows, const Page& from, VipsInterpretation meaning, const Page& to,
                    std::string profile, Conversion convert) {
  start_vips();
  const VipsBandFormat format = band_format_of(from.sample);
  return [=, rows = std::move(rows), profile = std::move(profile), convert = std::move(convert)](
             Index first, Index count, const RowPlace& place) {
    std::vector<std::byte> pixels(count * from.row_bytes());
    rows(first, count, rows_at(pixels.data(), first, from.row_bytes()));
    Owned<VipsImage> image(vips_image_new_from_memory(
        pixels.data(), pixels.size(), static_cast<int>(from.width), static_cast<int>(count),
        static_cast<int>(from.channels), format));
    if (!image) throw Error(vips_failure());
    image->Type = meaning;
    if (!profile.empty())
      vips_image_set_blob_copy(image.get(), VIPS_META_ICC_NAME, profile.data(), profile.size());
    transform(image, convert);
    if (static_cast<Index>(VIPS_IMAGE_SIZEOF_LINE(image)) != to.row_bytes() ||
        !read_rows(image.get(), 0, count, [&](Index row) { return place(first + row); })) {
      throw Error("cannot convert the colours: " + vips_failure());
    }
  };
}

}  // namespace

Page without_inks(Page page, const ReadOptions& options) {
  if (page.colour != Colour::cmyk || options.as_stored_for(Format::tiff) ||
      options.as_stored_for(Format::jpeg))
    return page;
  if (is_float(page.sample))
    throw Error("inks in floating point cannot be converted; filter them to a TIFF");
  page.colour = Colour::rgb;
  page.nodata.clear();
  --page.channels;
  if (page.alpha) --*page.alpha;
  return page;
}

RowReader without_inks(RowReader rows, const Page& page, const std::string& profile,
                       const ReadOptions& options) {
  const Page rgb = without_inks(page, options);
  if (rgb.colour == page.colour) return rows;
  const auto depth = static_cast<int>(8 * bytes_of(page.sample));
  return converted(
      std::move(rows), page, VIPS_INTERPRETATION_CMYK, rgb, profile, [depth](auto in, auto out) {
        return vips_icc_transform(in, out, "srgb", "embedded", TRUE, "input_profile", "cmyk",
                                  "depth", depth, "black_point_compensation", TRUE, nullptr);
      });
}

RowReader srgb_from_lab(RowReader rows, const Page& lab, Sample sample) {
  Page rgb = lab;
  rgb.sample = sample;
  const auto space = sample == Sample::uint8 ? VIPS_INTERPRETATION_sRGB : VIPS_INTERPRETATION_RGB16;
  return converted(
      std::move(rows), lab, VIPS_INTERPRETATION_LAB, rgb, "",
      [space](auto in, auto out) { return vips_colourspace(in, out, space, nullptr); });
}

}  // namespace faltung::cli
