#include "formats/tiff/gdal_sidecars.h"

#include <faltung/error.h>

#include <filesystem>
#include <pugixml.hpp>

namespace faltung::cli {

namespace fs = std::filesystem;

GdalSidecars GdalSidecars::of(const std::string& tiff_path) {
  GdalSidecars found;
  std::error_code ignored;
  if (fs::is_regular_file(tiff_path + ".msk", ignored)) found.mask = tiff_path + ".msk";
  for (const char* extension : {".tfw", ".TFW", ".tifw", ".wld"}) {
    const fs::path world = fs::path(tiff_path).replace_extension(extension);
    if (fs::is_regular_file(world, ignored)) found.place = world;
  }
  const std::string path = tiff_path + ".aux.xml";
  pugi::xml_document notes;
  if (!fs::is_regular_file(path, ignored) || !notes.load_file(path.c_str())) return found;
  const pugi::xml_node root = notes.child("PAMDataset");
  if (!root.child("GeoTransform").empty() || !root.child("SRS").empty()) found.place = path;
  for (const pugi::xml_node band : root.children("PAMRasterBand")) {
    const std::string nodata = band.child_value("NoDataValue");
    if (nodata.empty()) continue;
    if (!found.nodata.empty() && found.nodata != nodata)
      throw Error(path + " gives its bands different no-data values, which is not supported");
    found.nodata = nodata;
  }
  return found;
}

std::string remove_gdal_overviews(const std::string& tiff_path) {
  const std::string path = tiff_path + ".ovr";
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && fs::remove(path, ignored) ? path : "";
}

}  // namespace faltung::cli
