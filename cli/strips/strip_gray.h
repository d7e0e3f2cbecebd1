#pragma once

#include <faltung/gray.h>

#include "strips/strips.h"

namespace faltung::cli {

// A page that is gray already keeps its values. A pixel is missing if one of its colours is.
std::unique_ptr<Strips> gray_strips(const PageJob& job, const GrayOptions& options);

}  // namespace faltung::cli
