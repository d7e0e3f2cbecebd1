#include "fiber.h"

#include <utility>

#include "sanitizer.h"

namespace emulator {
namespace {

constexpr std::size_t kStackBytes = std::size_t{128} << 10;

Fiber* resuming = nullptr;

// Not swapcontext(): AddressSanitizer intercepts that, and wipes its record of the stack.
[[gnu::noinline]] void switch_context(ucontext_t& from, const ucontext_t& to) {
  volatile bool back = false;
  getcontext(&from);
  if (back) return;
  back = true;
  setcontext(&to);
}

}  // namespace

Fiber::Fiber(std::function<void()> body) : body_(std::move(body)), stack_(kStackBytes) {
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.data();
  own_.uc_stack.ss_size = stack_.size();
  makecontext(&own_, start, 0);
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
  switch_context(caller_, own_);
  finish_switch(saved, nullptr, nullptr);
}

void Fiber::yield() {
  void* saved = nullptr;
  start_switch(&saved, caller_stack_, caller_stack_bytes_);
  switch_context(own_, caller_);
  finish_switch(saved, &caller_stack_, &caller_stack_bytes_);
}

}  // namespace emulator
