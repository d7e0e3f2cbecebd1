#include "commands/output_page.h"

#include "formats/formats.h"
#include "formats/samples.h"
#include "messages.h"

namespace faltung::cli {
namespace {

// The narrowest that tells all of the page's values apart.
Sample float_for(const Page& page) {
  if (is_float(page.sample) && !page.scaled()) return page.sample;
  constexpr double kWholeFloats = 0x1p24;
  const double steps =
      std::ldexp(1, static_cast<int>(8 * bytes_of(page.sample))) + std::abs(page.zero / page.scale);
  return steps <= kWholeFloats ? Sample::float32 : Sample::float64;
}

Sample sample_for(const Page& page, bool same_format, Format format, const TypeChoice& type) {
  if (type.named) return *type.named;
  // Only their own format can say what such integers stand for.
  const bool coded =
      page.scaled() || (page.measured && !page.nodata.empty() && holds_floats(format));
  const bool floats =
      type.as_input ? coded && !same_format : coded || (page.measured && holds_floats(format));
  const Sample sample = floats ? float_for(page) : page.sample;
  return sample == Sample::float16 && format == Format::fits ? Sample::float32 : sample;
}

}  // namespace

TypeChoice parse_type(std::string_view text) {
  if (text == "input") return {.as_input = true};
  std::string names;
  for (const Sample sample : kSamples) {
    if (text == name_of(sample)) return {sample};
    names += name_of(sample) + ", ";
  }
  throw ValueError("expected " + names + "or input, not \"" + printable(text) + "\"");
}

Page with_nodata(Page page, std::optional<Value> nodata) {
  if (!nodata || std::isnan(*nodata) || page.mask) return page;
  // The user speaks of the values that a scaled sample stands for, to within their spacing.
  const Value stored = (*nodata - page.zero) / page.scale;
  const bool rounds = page.scaled() && !is_float(page.sample);
  for (const Value sample : missing_samples(page.sample, rounds ? std::round(stored) : stored))
    page.nodata.push_back(sample);
  return page;
}

Page output_page(const Page& page, std::optional<Format> source, Format format,
                 const TypeChoice& type, std::optional<Value> nodata) {
  if (page.mask) return page;
  Page to = page;
  to.sample = sample_for(page, source == format, format, type);
  const bool keeps_scale = source == format && to.sample == page.sample && !is_float(to.sample);
  if (!keeps_scale) {
    to.scale = 1;
    to.zero = 0;
  }
  // Floats are NaN where the format has no place to name the file's own value.
  const bool names_it = !is_float(to.sample) || format == Format::tiff;
  to.nodata.clear();
  if (!page.nodata.empty() && names_it && page.scaled() == to.scaled()) {
    if (const std::optional<Value> held = held_as(to.sample, page.nodata[0]))
      to.nodata.push_back(*held);
  }
  return with_nodata(std::move(to), nodata);
}

}  // namespace faltung::cli
