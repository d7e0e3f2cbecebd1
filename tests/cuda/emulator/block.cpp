// Runs a block's threads as fibers, which switch at barriers.
//
// Warps run in a shuffled order, each as far as it can get, and so do the threads within a warp.
// So whatever a missing barrier could let happen, it tends to.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "fiber.h"
#include "internals.h"

namespace emulator {
namespace {

constexpr std::size_t kWarp = 32;

enum class State { ready, at_warp_barrier, at_block_barrier, done };

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
  std::size_t group;
};

struct Thread {
  Thread();

  void stop_at(State next) {
    state = next;
    fiber.yield();
  }

  Fiber fiber;
  State state = State::done;
  std::deque<Copy> copies;
  std::size_t committed = 0;
  std::size_t first_of_warp = 0;
  bool vote = true;
};

struct Machine {
  std::deque<Thread> threads;
  std::mt19937 order{1};
  const std::function<void()>* kernel = nullptr;
  Thread* running = nullptr;
  std::byte* shared = nullptr;
};

Machine& machine() {
  static auto* const kMachine = new Machine();  // Fibers cannot be unwound at exit.
  return *kMachine;
}

Thread::Thread()
    : fiber([this] {
        for (;;) {
          (*machine().kernel)();
          stop_at(State::done);
        }
      }) {}

std::vector<std::size_t> shuffled(std::size_t first, std::size_t end) {
  std::vector<std::size_t> order(end - first);
  std::iota(order.begin(), order.end(), first);
  std::shuffle(order.begin(), order.end(), machine().order);
  return order;
}

dim3 position_in(dim3 extent, std::size_t index) {
  return {static_cast<unsigned>(index % extent.x),
          static_cast<unsigned>(index / extent.x % extent.y),
          static_cast<unsigned>(index / extent.x / extent.y)};
}

// Whether any of these threads was waiting there.
bool release(std::size_t first, std::size_t end, State barrier) {
  bool any = false;
  for (std::size_t index = first; index < end; ++index) {
    State& state = machine().threads[index].state;
    any = any || state == barrier;
    if (state == barrier) state = State::ready;
  }
  return any;
}

// Until each thread is at the block's barrier or done. False if the warp was split between
// barriers.
bool run_warp(std::size_t first, std::size_t end, dim3 block) {
  bool together = true;
  do {
    bool at_warp = false;
    bool at_block = false;
    for (const std::size_t index : shuffled(first, end)) {
      Thread& thread = machine().threads[index];
      if (thread.state != State::ready) continue;
      machine().running = &thread;
      thread.first_of_warp = first;
      thread_index = position_in(block, index);
      thread.fiber.resume();
      at_warp = at_warp || thread.state == State::at_warp_barrier;
      at_block = at_block || thread.state == State::at_block_barrier;
    }
    together = together && !(at_warp && at_block);
  } while (release(first, end, State::at_warp_barrier));
  return together;
}

bool run_block(dim3 block) {
  const std::size_t count = std::size_t{block.x} * block.y * block.z;
  while (machine().threads.size() < count) machine().threads.emplace_back();
  for (std::size_t index = 0; index < count; ++index) {
    machine().threads[index].copies.clear();
    machine().threads[index].state = State::ready;
  }
  bool sound = true;
  do {
    for (const std::size_t warp : shuffled(0, (count + kWarp - 1) / kWarp)) {
      sound = run_warp(warp * kWarp, std::min(count, (warp + 1) * kWarp), block) && sound;
    }
  } while (release(0, count, State::at_block_barrier));
  return sound;
}

}  // namespace

cudaError_t run_grid(dim3 grid, dim3 block, std::size_t shared_bytes,
                     const std::function<void()>& thread) {
  const DeviceAccess access;
  const std::unique_ptr<std::byte, decltype(&std::free)> shared(
      allocate_undefined(shared_bytes, 16), std::free);
  machine().kernel = &thread;
  machine().shared = shared.get();
  for (const std::size_t index : shuffled(0, std::size_t{grid.x} * grid.y * grid.z)) {
    std::memset(shared.get(), 0xFF, shared_bytes);
    block_index = position_in(grid, index);
    if (!run_block(block))
      return fail(cudaErrorLaunchFailure, "a warp's threads wait at different barriers");
  }
  return cudaSuccess;
}

void set_seed(unsigned seed) { machine().order.seed(seed); }
void* shared_memory() { return machine().shared; }
void synchronise_block() { machine().running->stop_at(State::at_block_barrier); }
void synchronise_warp() { machine().running->stop_at(State::at_warp_barrier); }

// For full warps.
bool whole_warp_agrees(bool vote) {
  machine().running->vote = vote;
  synchronise_warp();
  const auto first =
      machine().threads.begin() + static_cast<std::ptrdiff_t>(machine().running->first_of_warp);
  const bool all =
      std::all_of(first, first + kWarp, [](const Thread& thread) { return thread.vote; });
  synchronise_warp();
  return all;
}

void copy_later(void* to, const void* from, std::size_t bytes) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % bytes !=
      0) {
    std::fputs("misaligned address in an asynchronous copy\n", stderr);
    std::abort();
  }
  // On a card the old contents may vanish at any moment from now on.
  std::memset(to, 0xFF, bytes);
  machine().running->copies.push_back({to, from, bytes, machine().running->committed});
}

void commit_copies() { ++machine().running->committed; }

void await_copies(std::size_t groups_left) {
  Thread& thread = *machine().running;
  for (; !thread.copies.empty() && thread.copies.front().group + groups_left < thread.committed;
       thread.copies.pop_front()) {
    std::memcpy(thread.copies.front().to, thread.copies.front().from, thread.copies.front().bytes);
  }
}

}  // namespace emulator
