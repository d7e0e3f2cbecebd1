#pragma once

#include <nanobind/nanobind.h>

namespace faltung {

// convolve(), and the geometry that the package needs to cut a problem into parts.
void bind_convolve(nanobind::module_& module);

}  // namespace faltung
