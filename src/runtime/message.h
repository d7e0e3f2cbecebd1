// Builds the text of errors and explanations.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace faltung {

// Joins strings, integers and anything that has a to_string().
template <class... Parts>
std::string message(const Parts&... parts) {
  std::string text;
  const auto append = [&text](const auto& part) {
    if constexpr (std::is_convertible_v<decltype(part), std::string_view>) {
      text += part;
    } else {
      using std::to_string;
      text += to_string(part);
    }
  };
  (append(parts), ...);
  return text;
}

}  // namespace faltung
