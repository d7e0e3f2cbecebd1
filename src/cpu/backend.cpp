#include "cpu/backend.h"

#include "cpu/algorithms/algorithms.h"
#include "cpu/simd/isa.h"

namespace faltung::cpu {

std::span<const Method> methods() { return kMethods; }

std::string_view instruction_set() { return to_string(active_isa()); }

}  // namespace faltung::cpu
