#include "formats/tiff/tiff_description.h"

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

std::string imagej_after(const std::string& description, const TiffChange& change) {
  if (!change.one_page) return description;
  const std::set<std::string> of_stack{"images",     "channels", "slices", "frames",
                                       "hyperstack", "mode",     "loop"};
  std::istringstream lines(description);
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    if (!of_stack.contains(line.substr(0, line.find('=')))) kept += line + '\n';
  }
  return kept;
}

// tifffile: a JSON object that begins with the array's shape.

void replace_between(std::string& text, const std::string& opening, char closing,
                     const std::string& inside) {
  const std::size_t start = text.find(opening);
  const std::size_t end = start == kNowhere ? start : text.find(closing, start + opening.size());
  if (end != kNowhere) text.replace(start + opening.size(), end - start - opening.size(), inside);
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
  replace_between(description, "\"shape\": [", ']', shape);
  replace_between(description, "\"axes\": \"", '"', axes);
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
    const Value planes =
        Value{1} * ome_length(pixels, 'C') * ome_length(pixels, 'Z') * ome_length(pixels, 'T');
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
  if (!unnames && hashes.empty() && !change.one_page && !change.retyped && !change.recoloured)
    return xml;

  if (unnames) std::ranges::for_each(files, remove);
  std::ranges::for_each(hashes, remove);
  if (change.one_page) keep_page(document, change.index);
  for (pugi::xml_node pixels : elements(document, "Pixels")) {
    if (change.retyped) {
      if (ome_type(change.page.sample) == nullptr) return std::nullopt;
      pixels.attribute("Type") = ome_type(change.page.sample);
      pixels.remove_attribute("SignificantBits");
    }
    if (!change.recoloured) continue;
    pixels.attribute("SizeC") = ome_length(pixels, 'C') * change.page.channels;
    for (const pugi::xml_node channel : elements(pixels, "Channel"))
      channel.attribute("SamplesPerPixel") = change.page.channels;
  }
  return text_of(document);
}

}  // namespace

Describer describer_of(const std::string& description) {
  if (description.starts_with("ImageJ=")) return Describer::imagej;
  if (description.starts_with("{\"shape\": [")) return Describer::tifffile;
  const bool is_ome = description.find("openmicroscopy.org/Schemas/OME") != kNowhere &&
                      description.find("Pixels ") != kNowhere;
  return is_ome ? Describer::ome : Describer::none;
}

Index frames_described(const std::string& description, Index frame_samples) {
  const Describer describer = describer_of(description);
  const std::string images = "\nimages=";
  Value frames = 1;
  if (const std::size_t at = description.find(images);
      describer == Describer::imagej && at != kNowhere)
    frames = std::strtoll(&description[at + images.size()], nullptr, 10);
  if (describer == Describer::tifffile && description.find("\"truncated\": true") != kNowhere) {
    std::istringstream shape(description.substr(description.find('[') + 1));
    for (Index length = 0; shape >> length; shape.ignore()) frames *= length;
    frames /= frame_samples;
  }
  return static_cast<Index>(std::fmin(std::fmax(frames, 1), INT32_MAX));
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
