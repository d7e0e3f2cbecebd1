#include "cpu/backend.h"

#include "cpu/guard/guarded.h"
#include "cpu/guard/stack/guarded_stack.h"
#include "cpu/methods/methods.h"
#include "cpu/simd/isa.h"

namespace faltung::cpu {

std::span<const Method> methods() {
  static constexpr Method kMethods[] = {
      {Algorithm::direct, offer_direct},
      {Algorithm::direct, offer_panel_direct},
      {Algorithm::direct, offer_strip_direct},
      {Algorithm::direct, offer_rolling_direct},
      {Algorithm::direct, offer_stencil},
      {Algorithm::direct, offer_streamed, Form::factored},
      {Algorithm::fft, guarded<offer_channel_fft>},
      {Algorithm::fft, guarded<offer_plane_fft>},
      {Algorithm::fft, guarded<offer_vertical_fft>},
      {Algorithm::fft, guarded<offer_line_fft>},
      {Algorithm::fft, guarded_stack<offer_stack_fft>},
      {Algorithm::winograd, guarded<offer_winograd, Doubts::dark_windows>},
      {Algorithm::separable, guarded<offer_separable, Doubts::non_finite_values>},
  };
  return kMethods;
}

std::string_view instruction_set() { return to_string(active_isa()); }

}  // namespace faltung::cpu
