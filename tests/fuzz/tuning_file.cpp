// Tuning files: one is read, and saved to. What is ours then holds the winner; any other is intact.
#include "planner/tuning_file.h"

#include <faltung/tuning.h>

#include <sstream>

#include "support.h"

namespace faltung::fuzz {
namespace {

void fuzz(const std::string& contents, bool ours) {
  const std::string path = written("tuning.txt", contents);
  const TuningKey key{"CPU", 2, "problem"};
  if (const auto found = find_winner(path, key))
    require(!found->detail.empty(), "a plan has no name");
  save_winner(path, key, {Algorithm::fft, "tiles", 0.5});
  const std::optional<Timing> found = find_winner(path, key);
  std::ostringstream after;
  after << std::ifstream(path, std::ios::binary).rdbuf();
  require(found ? found->detail == "tiles" : !ours && after.str() == contents,
          "the file was harmed");
}

}  // namespace
}  // namespace faltung::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  faltung::set_warning_handler([](const std::string& /*message*/) {});
  const std::string text(faltung::fuzz::as_text(data, size));
  const bool titled = size % 2 == 0;
  faltung::fuzz::fuzz((titled ? "faltung tuning file, version 1\n" : "") + text, titled);
  return 0;
}
