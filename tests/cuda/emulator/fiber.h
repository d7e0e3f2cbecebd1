// A function with a stack of its own, which runs until it yields.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>
#include <vector>

namespace emulator {

class Fiber {
 public:
  // `body` must never return.
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  void resume();
  void yield();  // Called from within the body.

 private:
  static void start();

  std::function<void()> body_;
  std::vector<std::byte> stack_;
  ucontext_t first_{};
  bool started_ = false;
  void* own_[5] = {};  // These two are for __builtin_setjmp.
  void* caller_[5] = {};
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
};

}  // namespace emulator
