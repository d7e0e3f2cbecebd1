// Stands in for the CPU's back end, so that the CUDA one builds without Highway.
#include "cpu/backend.h"
#include "faltung/error.h"

namespace faltung::cpu {
namespace {

[[noreturn]] void refuse() {
  throw DeviceError("this build of faltung is for CUDA only, and cannot use the CPU");
}

}  // namespace

std::span<const Method> methods() { refuse(); }
bool is_finite(const ConstView& /*array*/, const Team& /*team*/) { refuse(); }
double finite_check_cycles(const Problem& /*problem*/) { refuse(); }
const Conversions& conversions(DType /*real*/) { refuse(); }
void convert_to_gray(const GrayProblem& /*problem*/, const Team& /*team*/) { refuse(); }
std::string_view instruction_set() { return "none"; }
MachineLimits measure_limits(const Team& /*team*/) { refuse(); }

}  // namespace faltung::cpu
