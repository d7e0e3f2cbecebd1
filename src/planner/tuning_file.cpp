#include "planner/tuning_file.h"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <iomanip>
#include <mutex>
#include <set>
#include <sstream>
#include <system_error>
#include <thread>
#include <vector>

#include "faltung/error.h"
#include "faltung/tuning.h"
#include "runtime/message.h"
#include "runtime/os/os.h"
#include "runtime/per_process.h"
#include "runtime/trimmed.h"

namespace faltung {
namespace {

constexpr std::string_view kTitle = "faltung tuning file, version ";
constexpr int kVersion = 1;
constexpr std::string_view kColumns =
    "# processor | threads | problem | algorithm | plan | microseconds";

// The oldest entries make room for new ones.
constexpr std::size_t kMostLines = 20'000;
constexpr std::size_t kMostBytes = std::size_t{32} << 20;

// A writer holds the lock for milliseconds, unless it has been stopped.
constexpr std::chrono::seconds kLockPatience{10};

constinit std::atomic<WarningHandler> warning_handler{nullptr};

struct Warned {
  std::mutex mutex;
  std::set<std::string> paths;
};

void warn_once(const std::string& path, std::string_view trouble) {
  auto& warned = per_process<Warned>();
  if (const std::lock_guard lock(warned.mutex); !warned.paths.insert(path).second) return;
  const std::string text = message("the tuning file ", path, path.empty() ? "" : " ", trouble);
  if (const WarningHandler handler = warning_handler.load()) return handler(text);
  std::fprintf(stderr, "faltung: warning: %s\n", text.c_str());
}

// Takes the text up to the next separator off the front of `rest`.
std::string_view take(std::string_view& rest, std::string_view separators) {
  const std::size_t end = std::min(rest.find_first_of(separators), rest.size());
  const std::string_view part = rest.substr(0, end);
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return trimmed(part);
}

// In the classic locale, whatever the program's. Apple's library has no charconv for doubles.
template <class Number>
bool read_number(std::string_view text, Number& number) {
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  return stream >> std::noskipws >> number && stream.eof() && number > 0;
}

struct Entry {
  TuningKey key;
  Timing winner;
};

std::optional<Entry> parse_entry(std::string_view line) {
  std::array<std::string_view, 6> fields;
  for (std::string_view& field : fields) {
    field = take(line, "|");
    if (field.empty()) return std::nullopt;
  }
  Entry entry{{std::string(fields[0]), 0, std::string(fields[2])}, {{}, std::string(fields[4]), 0}};
  if (!line.empty() || !read_number(fields[1], entry.key.threads) ||
      !read_number(fields[5], entry.winner.seconds)) {
    return std::nullopt;
  }
  entry.winner.seconds *= 1e-6;
  try {
    entry.winner.algorithm = parse_algorithm(fields[3]);
  } catch (const ValueError&) {
    // A later version's algorithm. Its entry stays, and matches no plan here.
    entry.winner.algorithm = Algorithm::automatic;
  }
  return entry;
}

std::string line_of(const TuningKey& key, const Timing& winner) {
  std::ostringstream time;
  time.imbue(std::locale::classic());
  time << std::fixed << std::setprecision(1) << std::max(winner.seconds * 1e6, 0.1);
  return message(key.processor, " | ", key.threads, " | ", key.problem, " | ", winner.algorithm,
                 " | ", winner.detail, " | ", time.str());
}

// A file, with regard to one key.
struct Contents {
  Contents(std::string_view text, const TuningKey& key) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    bool titled = false;
    int damaged = 0;
    while (!text.empty() && ours) {
      const std::string_view line = take(text, "\r\n");
      if (line.empty() || line == kColumns) continue;
      if (line.starts_with('#')) {
        other_lines.push_back(line);
        continue;
      }
      if (!titled) {
        titled = true;
        read_title(line);
      } else if (const std::optional<Entry> entry = parse_entry(line); !entry) {
        ++damaged;
      } else if (entry->key == key) {
        winner = entry->winner;
      } else {
        other_lines.push_back(line);
      }
    }
    if (!titled && !other_lines.empty()) read_title("");
    if (damaged > 0)
      trouble = message("has ", damaged, " damaged ", damaged == 1 ? "line" : "lines",
                        ", which will be dropped");
  }

  void read_title(std::string_view line) {
    int version = 0;
    const bool titled =
        line.starts_with(kTitle) && read_number(line.substr(kTitle.size()), version);
    ours = titled && version == kVersion;
    if (ours) return;
    trouble = message(titled ? "is from a later version of faltung" : "is not one of faltung's",
                      ", so it is left alone and results are not saved");
  }

  bool ours = true;
  std::string trouble;
  std::optional<Timing> winner;
  std::vector<std::string_view> other_lines;
};

}  // namespace

std::string tuning_file() {
  const std::string home = os::home_folder();
  if (const std::string given = os::variable("FALTUNG_TUNING_FILE"); !given.empty()) {
    return given.starts_with("~/") && !home.empty() ? home + given.substr(1) : given;
  }
  return os::cache_folder().empty() ? "" : os::cache_folder() + "/faltung/tuning.txt";
}

void set_warning_handler(WarningHandler handler) { warning_handler.store(handler); }

std::optional<Timing> find_winner(const std::string& path, const TuningKey& key) {
  std::string text;
  try {
    text = os::read_shared_file(path, kMostBytes);
  } catch (const std::system_error& error) {
    warn_once(path, message("cannot be read: ", error.what()));
  }
  const Contents contents(text, key);
  if (!contents.trouble.empty()) warn_once(path, contents.trouble);
  return contents.winner;
}

void save_winner(const std::string& path, const TuningKey& key, const Timing& winner) {
  if (path.empty())
    return warn_once(path,
                     "has no place, so results are not saved: set FALTUNG_TUNING_FILE or HOME");
  const auto updated = [&](std::string_view old) -> std::optional<std::string> {
    const Contents contents(old, key);
    if (!contents.ours) return std::nullopt;
    std::string text = message(kTitle, kVersion, "\n", kColumns, "\n");
    const std::size_t count = contents.other_lines.size();
    for (std::size_t i = count - std::min(count, kMostLines); i < count; ++i) {
      text.append(contents.other_lines[i]).push_back('\n');
    }
    return text + line_of(key, winner) + "\n";
  };
  try {
    const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
    while (!os::try_to_update(path, kMostBytes, updated)) {
      if (std::chrono::steady_clock::now() > deadline)
        throw std::system_error(std::make_error_code(std::errc::device_or_resource_busy));
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  } catch (const std::system_error& error) {
    warn_once(path, message("cannot be written, so results are not saved: ", error.what()));
  }
}

}  // namespace faltung
