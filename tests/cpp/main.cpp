#include <faltung/machine.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const char* wanted = std::getenv("FALTUNG_SIMD");
  if (wanted != nullptr && faltung::info().simd != wanted) {
    std::cout << "This machine has no " << wanted << ".\n";
    return 77;  // CTest reports it as skipped.
  }
  return RUN_ALL_TESTS();
}
