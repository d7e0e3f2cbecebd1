#include "fiber.h"

#include <utility>

#include "sanitizer.h"

namespace emulator {
namespace {

constexpr std::size_t kStackBytes = std::size_t{128} << 10;

Fiber* resuming = nullptr;

[[gnu::noinline, gnu::no_sanitize_address]] void jump(void** to) { __builtin_longjmp(to, 1); }

// Not swapcontext(): that calls the system twice, and AddressSanitizer intercepts it, and wipes its
// record of the stack. Only a fiber's start is a context.
[[gnu::noinline, gnu::no_sanitize_address]] void switch_context(void** from, void** to,
                                                                const ucontext_t* start = nullptr) {
  if (__builtin_setjmp(from) != 0) return;
  if (start != nullptr) setcontext(start);
  jump(to);
}

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), stack_(kStackBytes) {
  getcontext(&first_);
  first_.uc_stack.ss_sp = stack_.data();
  first_.uc_stack.ss_size = stack_.size();
  makecontext(&first_, start, 0);
}

void Fiber::start() {
  Fiber& self = *resuming;
  finish_switch(nullptr, &self.caller_stack_, &self.caller_stack_bytes_);
  self.body_();
}

void Fiber::resume() {
  resuming = this;
  void* saved = nullptr;
  start_switch(&saved, stack_.data(), stack_.size());
  switch_context(caller_, own_, std::exchange(started_, true) ? nullptr : &first_);
  finish_switch(saved, nullptr, nullptr);
}

void Fiber::yield() {
  void* saved = nullptr;
  start_switch(&saved, caller_stack_, caller_stack_bytes_);
  switch_context(own_, caller_);
  finish_switch(saved, &caller_stack_, &caller_stack_bytes_);
}

}  // namespace emulator
