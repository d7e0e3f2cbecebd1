// How a plan asks for other plans.
#pragma once

#include <optional>

#include "core/algorithm.h"

namespace faltung {

// The cheapest candidate for a child problem within its max_workspace, if there is one. The parent
// builds it, and runs it in a part of its own workspace.
using Subplanner = std::function<std::optional<Candidate>(const Problem& child)>;

// It is asked about every problem but its own descendants, so it checks the device and is_plain()
// or its own kind, and otherwise offers nothing. A plan that passes its weights on unchanged should
// pass prepare() and prepared_bytes() on too, or a Filter keeps nothing.
using Composition = std::vector<Candidate> (*)(const Problem&, const Subplanner&);

}  // namespace faltung
