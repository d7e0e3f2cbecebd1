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
  std::size_t index = 0;
  dim3 position;
  std::size_t exchanges = 0;
};

struct Machine {
  std::deque<Thread> threads;
  // [warp][turn]. A thread can be at most one exchange ahead of the others.
  std::array<std::array<std::array<Words, kWarp>, 2>, kWarp> words;
  std::minstd_rand order{1};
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
// barriers, or some threads waited for those that had left.
bool run_warp(std::size_t first, std::size_t end) {
  bool together = true;
  do {
    bool at_warp = false;
    bool at_block = false;
    bool at_end = false;
    // An odd step visits every lane, and costs less than a shuffle.
    const std::size_t start = machine().order() >> 8;
    for (std::size_t turn = 0; turn < kWarp; ++turn) {
      const std::size_t index = first + (start + turn * (start >> 8 | 1)) % kWarp;
      if (index >= end) continue;
      Thread& thread = machine().threads[index];
      at_end = at_end || thread.state == State::done;
      if (thread.state != State::ready) continue;
      machine().running = &thread;
      thread_index = thread.position;
      thread.fiber.resume();
      at_warp = at_warp || thread.state == State::at_warp_barrier;
      at_block = at_block || thread.state == State::at_block_barrier;
      at_end = at_end || thread.state == State::done;
    }
    together = together && !(at_warp && (at_block || at_end));
    if (observer != nullptr) observer->after_stretch();
  } while (release(first, end, State::at_warp_barrier));
  return together;
}

bool run_block(dim3 block) {
  const std::size_t count = std::size_t{block.x} * block.y * block.z;
  while (machine().threads.size() < count) machine().threads.emplace_back();
  for (std::size_t index = 0; index < count; ++index) {
    machine().threads[index].copies.clear();
    machine().threads[index].exchanges = 0;
    machine().threads[index].index = index;
    machine().threads[index].position = position_in(block, index);
    machine().threads[index].state = State::ready;
  }
  bool sound = true;
  do {
    for (const std::size_t warp : shuffled(0, (count + kWarp - 1) / kWarp)) {
      sound = run_warp(warp * kWarp, std::min(count, (warp + 1) * kWarp)) && sound;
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
    if (observer != nullptr && !observer->wants_block(index)) continue;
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

const std::array<Words, kWarp>& exchange(const Words& own) {
  Thread& thread = *machine().running;
  auto& words = machine().words[thread.index / kWarp][thread.exchanges++ % 2];
  words[thread.index % kWarp] = own;
  synchronise_warp();
  return words;
}

void copy_later(void* to, const void* from, std::size_t bytes) {
  if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % bytes !=
      0) {
    std::fputs("misaligned address in an asynchronous copy\n", stderr);
    std::abort();
  }
  if (observer != nullptr) observer->on_copy(to, from, bytes, __builtin_return_address(0));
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
