// The file in which calls with `tune` remember their fastest plans.
#pragma once

#include <string>

namespace faltung {

// FALTUNG_TUNING_FILE, or else faltung/tuning.txt in the user's cache folder. Empty if the
// environment names neither.
std::string tuning_file();

// A tuning file that is damaged, foreign or unwritable is no error: the handler hears of it once
// for each process, in the thread that is tuning. The default one prints to stderr, and null
// restores it.
using WarningHandler = void (*)(const std::string& message);
void set_warning_handler(WarningHandler handler);

}  // namespace faltung
