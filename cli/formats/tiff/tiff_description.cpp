#include "formats/tiff/tiff_description.h"

#include <faltung/error.h>

#include <cstdlib>
#include <pugixml.hpp>
#include <set>
#include <sstream>

namespace faltung::cli {
namespace {

constexpr std::size_t kNowhere = std::string::npos;

// A kernel that sums to one may miss it by its own rounding.
constexpr double kUnitGain = 1e-12;

// ImageJ: lines of key=value.

std::optional<double> imagej_number(const std::string& description, const std::string& key) {
  const std::size_t at = description.find('\n' + key + '=');
  if (at == kNowhere) return std::nullopt;
  return std::strtod(&description[at + key.size() + 2], nullptr);
}

std::string imagej_after(const std::string& description, const TiffChange& change) {
  std::set<std::string> dropped;
  if (change.one_page)
    dropped = {"images", "channels", "slices", "frames", "hyperstack", "mode", "loop"};
  // Floats hold the calibrated values themselves. The range to display was of the stored ones.
  if (imagej_number(description, "cf") == 0 && change.retyped && !change.page.scaled())
    dropped.insert({"cf", "c0", "c1", "min", "max"});
  if (dropped.empty()) return description;
  std::istringstream lines(description);
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    if (!dropped.contains(line.substr(0, line.find('=')))) kept += line + '\n';
  }
  return kept;
}

// tifffile: a JSON object that begins with the array's shape.

void replace_between(std::string& text, const std::string& opening, char closing,
                     const std::function<std::string(std::string)>& change) {
  const std::size_t start = text.find(opening);
  const std::size_t end = start == kNowhere ? start : text.find(closing, start + opening.size());
  if (end == kNowhere) return;
  const std::size_t first = start + opening.size();
  text.replace(first, end - first, change(text.substr(first, end - first)));
}

std::string tifffile_after(std::string description, const TiffChange& change) {
  // Each frame now has a directory.
  const std::string truncated = ", \"truncated\": true";
  if (const std::size_t at = description.find(truncated); at != kNowhere)
    description.erase(at, truncated.size());
  if (!change.one_page && !change.recoloured && !change.turned) return description;
  const Page& page = change.page;
  std::string shape = std::to_string(page.height) + ", " + std::to_string(page.width);
  std::string axes = "YX";
  if (page.channels > 1) {
    const std::string channels = std::to_string(page.channels);
    shape = change.planar ? channels + ", " + shape : shape + ", " + channels;
    axes = change.planar ? "SYX" : "YXS";
  }
  // The axes before a page's own stay, unless it is alone.
  const std::size_t own = change.had_samples ? 3 : 2;
  replace_between(description, "\"shape\": [", ']', [&](std::string old) {
    for (std::size_t i = 0; i < own; ++i)
      old.erase(old.rfind(',') == kNowhere ? 0 : old.rfind(','));
    return change.one_page || old.empty() ? shape : old + ", " + shape;
  });
  replace_between(description, "\"axes\": \"", '"', [&](const std::string& old) {
    return old.substr(0, change.one_page ? 0 : old.size() - std::min(own, old.size())) + axes;
  });
  return description;
}

// OME and GDAL: XML.

// Entities are left as they are, and so is all else that is not changed.
bool load(pugi::xml_document& document, const std::string& xml) {
  constexpr unsigned kVerbatim = (pugi::parse_full | pugi::parse_ws_pcdata) & ~pugi::parse_escapes;
  return document.load_buffer(xml.data(), xml.size(), kVerbatim, pugi::encoding_utf8);
}

std::string text_of(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "", pugi::format_raw | pugi::format_no_declaration | pugi::format_no_escapes);
  return text.str();
}

// With any prefix.
std::vector<pugi::xml_node> elements(pugi::xml_node below, const std::string& name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xpath_node& each :
       below.select_nodes((".//*[local-name()='" + name + "']").c_str()))
    found.push_back(each.node());
  return found;
}

void remove(pugi::xml_node node) { node.parent().remove_child(node); }

const char* ome_type(Sample sample) {
  constexpr const char* kNames[] = {"uint8", "int8",  "uint16", "int16", "uint32", "int32",
                                    nullptr, nullptr, nullptr,  "float", "double"};
  return kNames[static_cast<int>(sample)];
}

Index ome_samples(pugi::xml_node pixels) {
  const std::vector<pugi::xml_node> channels = elements(pixels, "Channel");
  return channels.empty() ? 1 : std::max(1, channels[0].attribute("SamplesPerPixel").as_int(1));
}

// The planes that an image has along an axis.
Index ome_length(pugi::xml_node pixels, char axis) {
  const Index size = pixels.attribute((std::string("Size") + axis).c_str()).as_int(1);
  return std::max<Index>(1, axis == 'C' ? size / ome_samples(pixels) : size);
}

Value ome_planes(pugi::xml_node pixels) {
  return Value{1} * ome_length(pixels, 'C') * ome_length(pixels, 'Z') * ome_length(pixels, 'T');
}

// Leaves an image's description with that of one plane, which are in the order that it names.
void keep_plane(pugi::xml_node pixels, Index plane) {
  std::vector<pugi::xml_node> planes = elements(pixels, "Plane");
  for (const char axis : std::string(pixels.attribute("DimensionOrder").as_string("XYCZT"))) {
    if (axis == 'X' || axis == 'Y') continue;
    const Index length = ome_length(pixels, axis);
    const Index at = plane % length;
    plane /= length;
    pixels.attribute((std::string("Size") + axis).c_str()) = axis == 'C' ? ome_samples(pixels) : 1;
    std::erase_if(planes, [&](pugi::xml_node each) {
      pugi::xml_attribute place = each.attribute((std::string("The") + axis).c_str());
      const bool other = place.as_int() != at;
      place = 0;
      return other && pixels.remove_child(each);
    });
    const std::vector<pugi::xml_node> channels = elements(pixels, "Channel");
    for (Index i = 0; axis == 'C' && i < std::ssize(channels); ++i) {
      if (i != at) remove(channels[i]);
    }
  }
  for (Index i = 0; pugi::xml_node data : elements(pixels, "TiffData")) {
    if (i++ > 0) {
      remove(data);
    } else {
      data.remove_attributes();
    }
  }
}

void keep_page(pugi::xml_document& document, Index page) {
  for (const pugi::xml_node pixels : elements(document, "Pixels")) {
    const Value planes = ome_planes(pixels);
    if (page >= 0 && page < planes) {
      keep_plane(pixels, page);
    } else {
      remove(pixels.parent());
    }
    page = page < planes ? -1 : page - static_cast<Index>(planes);
  }
}

std::optional<std::string> ome_after(const std::string& xml, const TiffChange& change) {
  pugi::xml_document document;
  if (!load(document, xml)) return std::nullopt;
  // Planes are found by their file's name. Without one they are in this file.
  const std::vector<pugi::xml_node> files = elements(document, "UUID");
  std::set<std::string> ids;
  for (const pugi::xml_node file : files) ids.insert(file.text().get());
  if (ids.size() > 1 && (change.renamed || change.one_page)) return std::nullopt;
  const bool unnames = ids.size() == 1 && change.renamed;
  const std::vector<pugi::xml_node> hashes = elements(document, "HashSHA1");
  bool changed = unnames || !hashes.empty() || change.one_page;
  if (unnames) std::ranges::for_each(files, remove);
  std::ranges::for_each(hashes, remove);
  if (change.one_page) keep_page(document, change.index);
  Value planes = 0;  // Of the images so far.
  for (pugi::xml_node pixels : elements(document, "Pixels")) {
    const std::vector<pugi::xml_node> places = elements(pixels, "TiffData");
    const auto next = static_cast<Index>(std::min<Value>(planes, INT32_MAX));
    const PageChange own =
        change.of_page(places.empty() ? next : places[0].attribute("IFD").as_int(0));
    planes += ome_planes(pixels);
    changed = changed || own.retyped || own.recoloured;
    if (own.retyped) {
      if (ome_type(own.page.sample) == nullptr) return std::nullopt;
      pixels.attribute("Type") = ome_type(own.page.sample);
      pixels.remove_attribute("SignificantBits");
    }
    if (!own.recoloured) continue;
    pixels.attribute("SizeC") = ome_length(pixels, 'C') * own.page.channels;
    for (const pugi::xml_node channel : elements(pixels, "Channel"))
      channel.attribute("SamplesPerPixel") = own.page.channels;
  }
  return changed ? text_of(document) : xml;
}

// The axes along which pages lie, innermost first.
using PageAxes = std::vector<std::pair<char, Value>>;

PageAxes imagej_axes(const std::string& description) {
  const auto length = [&](const char* key) { return imagej_number(description, key).value_or(1); };
  return {{'C', length("channels")}, {'Z', length("slices")}, {'T', length("frames")}};
}

// Without names, the last axis before a page's own is the depth, as in an array.
PageAxes tifffile_axes(const std::string& description, Index page_samples) {
  const std::string key = R"("axes": ")";
  const std::size_t names = description.find(key);
  std::istringstream shape(description.substr(description.find('[') + 1));
  PageAxes axes;
  for (Index length = 0; shape >> length; shape.ignore()) {
    const std::size_t at = names == kNowhere ? names : names + key.size() + axes.size();
    axes.emplace_back(at < description.size() ? description[at] : '?', length);
  }
  for (Value own = 1; own < page_samples && !axes.empty(); axes.pop_back())
    own *= axes.back().second;
  if (names == kNowhere && !axes.empty()) axes.back().first = 'Z';
  return {axes.rbegin(), axes.rend()};
}

// Of every image, whose planes must follow one another in the order that it names.
PageAxes ome_axes(const std::string& xml) {
  pugi::xml_document document;
  PageAxes axes;
  Value first = 0;
  for (const pugi::xml_node pixels :
       load(document, xml) ? elements(document, "Pixels") : std::vector<pugi::xml_node>()) {
    PageAxes own;
    for (const char axis : std::string(pixels.attribute("DimensionOrder").as_string("XYCZT"))) {
      if (axis != 'X' && axis != 'Y') own.emplace_back(axis, ome_length(pixels, axis));
    }
    for (const pugi::xml_node data : elements(pixels, "TiffData")) {
      Value place = 0;
      for (auto axis = own.rbegin(); axis != own.rend(); ++axis)
        place = place * axis->second +
                data.attribute((std::string("First") + axis->first).c_str()).as_int();
      if (first + place != data.attribute("IFD").as_int())
        throw Error(
            "the pages make no volume, as its OME description lists them out of order, or in "
            "several files");
    }
    if (!axes.empty() && own != axes)
      throw Error(
          "the pages make no volume, as its OME description has images of different shapes");
    axes = own;
    first += ome_planes(pixels);
  }
  return axes;
}

}  // namespace

Describer describer_of(const std::string& description) {
  if (description.starts_with("ImageJ=")) return Describer::imagej;
  if (description.starts_with("{\"shape\": [")) return Describer::tifffile;
  const bool is_ome = description.find("openmicroscopy.org/Schemas/OME") != kNowhere &&
                      description.find("Pixels ") != kNowhere;
  return is_ome ? Describer::ome : Describer::none;
}

void apply_calibration(const std::string& description, Page& page) {
  if (describer_of(description) != Describer::imagej || imagej_number(description, "cf") != 0 ||
      is_float(page.sample) || page.channels > 1)
    return;
  const double zero = imagej_number(description, "c0").value_or(0);
  const double scale = imagej_number(description, "c1").value_or(1);
  if (scale == 0 || !std::isfinite(scale + zero)) return;
  page.zero = zero;
  page.scale = scale;
}

Index frames_described(const std::string& description, Index frame_samples) {
  const Describer describer = describer_of(description);
  Value frames =
      describer == Describer::imagej ? imagej_number(description, "images").value_or(1) : 1;
  if (describer == Describer::tifffile && description.find("\"truncated\": true") != kNowhere) {
    std::istringstream shape(description.substr(description.find('[') + 1));
    for (Index length = 0; shape >> length; shape.ignore()) frames *= length;
    frames /= frame_samples;
  }
  return static_cast<Index>(std::fmin(std::fmax(frames, 1), INT32_MAX));
}

Depth depth_described(const std::string& description, Index pages, Index page_samples) {
  if (pages == 1) return {};
  const Describer describer = describer_of(description);
  PageAxes axes;
  if (describer == Describer::imagej) axes = imagej_axes(description);
  if (describer == Describer::tifffile) axes = tifffile_axes(description, page_samples);
  if (describer == Describer::ome) axes = ome_axes(description);
  std::erase_if(axes, [](const auto& axis) { return !(axis.second > 1); });
  if (axes.empty()) return {pages};
  // ImageJ shows no more channels together. Longer stacks get this name from writers' defaults.
  constexpr Value kMostChannels = 7;
  if (axes.size() == 1 && axes[0].first == 'C' && axes[0].second <= kMostChannels)
    throw Error(
        "the pages make no volume, as the file calls them channels; if they are planes, save them "
        "with the axes ZYX");
  std::optional<Depth> depth;
  Value step = 1;
  for (const auto& [name, length] : axes) {
    if (length != std::floor(length) || std::fmod(pages, step * length) != 0)
      throw Error(
          "the pages make no volume, as their number is not the one in the file's description");
    if (name == 'Z' || axes.size() == 1)
      depth = {static_cast<Index>(length), static_cast<Index>(step)};
    step *= length;
  }
  if (!depth) throw Error("the pages make no volume, as they lie along several axes and none is Z");
  return *depth;
}

std::optional<std::string> description_after(const std::string& description,
                                             const TiffChange& change) {
  const Describer describer = describer_of(description);
  if (describer == Describer::imagej) return imagej_after(description, change);
  if (describer == Describer::tifffile) return tifffile_after(description, change);
  if (describer == Describer::ome) return ome_after(description, change);
  return description;
}

// A value is offset + scale * sample, and the samples are filtered. So the offset gets the gain.
std::optional<std::string> gdal_metadata_after(const std::string& xml, const TiffChange& change) {
  pugi::xml_document document;
  if (!load(document, xml)) return std::nullopt;
  for (const pugi::xml_node item : elements(document, "Item")) {
    const std::string_view role = item.attribute("role").value();
    const bool of_values = role == "offset" || role == "scale" || role == "unittype";
    const bool of_lost_band = change.recoloured && !item.attribute("sample").empty() &&
                              (!of_values || item.attribute("sample").as_int() > 0);
    if (of_lost_band ||
        std::string_view(item.attribute("name").value()).starts_with("STATISTICS_") ||
        std::string_view(item.attribute("domain").value()) == "IMAGE_STRUCTURE") {
      remove(item);
    } else if (role == "offset" && std::abs(change.gain - 1) > kUnitGain) {
      item.text() = item.text().as_double() * change.gain;
    }
  }
  return text_of(document);
}

}  // namespace faltung::cli
