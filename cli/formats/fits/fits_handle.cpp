#include "formats/fits/fits_handle.h"

#include <utility>

#include "files/input_file.h"
#include "messages.h"

namespace faltung::cli {

FitsHandle::FitsHandle(int descriptor, int mode, std::string failure)
    : failure_(std::move(failure)) {
  int status = 0;
  fitsfile* opened = nullptr;
  fits_open_diskfile(&opened, name_of_descriptor(descriptor).c_str(), mode, &status);
  check(status);
  file_.reset(opened);
}

void FitsHandle::Close::operator()(fitsfile* file) const {
  int status = 0;
  fits_close_file(file, &status);
}

void FitsHandle::close() {
  int status = 0;
  fits_close_file(file_.release(), &status);
  check(status);
}

void FitsHandle::check(int status) const {
  if (status <= 0) return;
  if (status == WRITE_ERROR && errno != 0) fail_with_errno(failure_);
  char cause[FLEN_STATUS];
  fits_get_errstatus(status, cause);
  throw Error(failure_ + ": " + cause);
}

std::optional<std::string> FitsHandle::text(const std::string& keyword) const {
  char value[FLEN_VALUE];
  if (attempt(fits_read_key_str, keyword.c_str(), value, nullptr) != 0) return std::nullopt;
  return value;
}

std::optional<Value> FitsHandle::number(const std::string& keyword) const {
  double real = 0;
  const int status = attempt(fits_read_key_dbl, keyword.c_str(), &real, nullptr);
  if (status == KEY_NO_EXIST || status == VALUE_UNDEFINED) return std::nullopt;
  if (status != 0) throw Error(failure_ + ": " + keyword + " is not a number");
  // A double cannot hold every integer of 64 bits.
  LONGLONG whole = 0;
  if (std::abs(real) > 0x1p53 &&
      attempt(fits_read_key_lnglng, keyword.c_str(), &whole, nullptr) == 0 &&
      static_cast<double>(whole) == real) {
    return whole;
  }
  return real;
}

}  // namespace faltung::cli
