// Short ways into conv2d and the stand-ins' filters for small calls, on which the package's Python
// code would take longer than the convolution.
#pragma once

#include <nanobind/nanobind.h>

namespace faltung {

void bind_shortcut(nanobind::module_& module);

}  // namespace faltung
