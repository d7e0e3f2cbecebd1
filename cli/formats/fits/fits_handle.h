// An open file of CFITSIO, whose failures are exceptions.
#pragma once

#include <fitsio.h>

#include <memory>
#include <optional>
#include <string>

#include "formats/pixels.h"

namespace faltung::cli {

inline constexpr Index kFitsBlock = 2880;
inline constexpr Index kFitsCard = 80;

inline Index whole_blocks(Index bytes) { return divide_up(bytes, kFitsBlock) * kFitsBlock; }

// How FITS stores a type: unsigned bytes and signed wider integers, and the others by a BZERO.
struct FitsType {
  Sample sample;
  int bitpix;
  Value zero;
  int datatype;  // CFITSIO's name for it.
};

inline constexpr FitsType kFitsTypes[] = {
    {Sample::uint8, 8, 0, TBYTE},      {Sample::int8, 8, -128, TSBYTE},
    {Sample::int16, 16, 0, TSHORT},    {Sample::uint16, 16, 0x1p15, TUSHORT},
    {Sample::int32, 32, 0, TINT},      {Sample::uint32, 32, 0x1p31, TUINT},
    {Sample::int64, 64, 0, TLONGLONG}, {Sample::uint64, 64, 0x1p63, TULONGLONG},
    {Sample::float32, -32, 0, TFLOAT}, {Sample::float64, -64, 0, TDOUBLE}};

inline const FitsType& fits_type_of(Sample sample) {
  return *std::ranges::find(kFitsTypes, sample, &FitsType::sample);
}

class FitsHandle {
 public:
  // Messages begin with `failure`. The mode is READONLY or READWRITE.
  FitsHandle(int descriptor, int mode, std::string failure);

  // Calls `function(file, arguments..., &status)`, and returns the status.
  template <class Function, class... Arguments>
  int attempt(Function function, Arguments... arguments) const {
    int status = 0;
    function(file_.get(), arguments..., &status);
    return status;
  }

  template <class Function, class... Arguments>
  void call(Function function, Arguments... arguments) const {
    check(attempt(function, arguments...));
  }

  void check(int status) const;
  void close();

  // Of the current header.
  std::optional<std::string> text(const std::string& keyword) const;
  std::optional<Value> number(const std::string& keyword) const;

 private:
  struct Close {
    void operator()(fitsfile* file) const;
  };

  std::unique_ptr<fitsfile, Close> file_;
  std::string failure_;
};

}  // namespace faltung::cli
