// What the library throws. Each message names the operation, the rule and the values.
// After any of the first three kinds the output is untouched.
#pragma once

#include <stdexcept>

namespace faltung {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A shape, an option or a setting breaks a rule.
class ValueError : public Error {
 public:
  using Error::Error;
};

// An array has an element type that the operation does not take.
class TypeError : public Error {
 public:
  using Error::Error;
};

// Scratch memory could not be had.
class MemoryError : public Error {
 public:
  using Error::Error;
};

// The device is missing, or failed. If it failed midway, the output is unspecified.
class DeviceError : public Error {
 public:
  using Error::Error;
};

// An InterruptCheck stopped the call. The output is unspecified.
class Interrupted : public Error {
 public:
  using Error::Error;
};

}  // namespace faltung
