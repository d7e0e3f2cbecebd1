// The library's own threads. OpenMP would hang in a forked child, which is where data loaders run.
#pragma once

#include "faltung/threads.h"

namespace faltung {

// Calls work(context, 0) on this thread, while up to `workers - 1` pool threads join in with other
// worker numbers. A thread that is busy or slow to wake is not waited for, so `work` must draw its
// tasks from a shared queue. Threads start on first need, and afresh in a forked child.
void run_on_pool(int workers, ThreadPool::Work work, void* context);

}  // namespace faltung
