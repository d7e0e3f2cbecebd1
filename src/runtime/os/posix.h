// What posix.cpp leaves to each system's own file.
#pragma once

#include <pthread.h>

namespace faltung::os {

// For a new thread, whose maker OpenMP may have tied to one core. The maker calls this: the thread
// itself would first have to wait for that core.
void give_all_cores(pthread_t thread);

}  // namespace faltung::os
