#pragma once

#include <string>

namespace faltung::test {

// The message of the `Exception` that `call` throws. Any other exception fails the test.
template <class Exception, class Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace faltung::test
