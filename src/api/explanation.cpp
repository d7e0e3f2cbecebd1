// An Explanation as a table for people.
#include <array>
#include <cmath>
#include <cstdio>

#include "faltung/plan.h"
#include "runtime/message.h"

namespace faltung {
namespace {

template <class... Values>
std::string formatted(const char* format, Values... values) {
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), format, values...);
  return text.data();
}

std::string in_bytes(std::size_t bytes) {
  const double kib = static_cast<double>(bytes) / 1024;
  return kib < 1024 ? formatted("%.1f KiB", kib) : formatted("%.1f MiB", kib / 1024);
}

std::string in_milliseconds(double seconds) {
  if (std::isinf(seconds)) return "wrong";
  return seconds == 0 ? "-" : formatted("%.3f", seconds * 1e3);
}

}  // namespace

std::string to_string(const Explanation& explanation) {
  std::string text =
      message(explanation.problem,
              explanation.tuned ? "\nchosen by the clock: " : "\nchosen: ", explanation.algorithm,
              ", on ", explanation.threads, explanation.threads == 1 ? " thread" : " threads",
              " with ", in_bytes(explanation.workspace_bytes), " of workspace\n\n");
  text += formatted("  %-10s %14s %10s %11s  %splan", "algorithm", "model Mcycles", "GFLOP",
                    "workspace", explanation.tuned ? "   clock ms  " : "");
  for (const Explanation::Choice& choice : explanation.candidates) {
    text += formatted("\n%c %-10s %14.3f %10.3f %11s  ",
                      &choice == explanation.candidates.data() ? '*' : ' ',
                      message(choice.algorithm).c_str(), choice.cycles / 1e6, choice.flops / 1e9,
                      in_bytes(choice.workspace_bytes).c_str());
    if (explanation.tuned) text += formatted("%11s  ", in_milliseconds(choice.seconds).c_str());
    text += choice.detail;
  }
  for (const Explanation::Refusal& refusal : explanation.refusals) {
    text += message(formatted("\n  %-10s ", message(refusal.algorithm).c_str()),
                    "declined: ", refusal.reason);
  }
  return text;
}

}  // namespace faltung
