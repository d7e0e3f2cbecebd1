#include "formats/tiff/tiff_handle.h"

#include <cstdio>
#include <utility>

#include "messages.h"

namespace faltung::cli {
namespace {

constexpr std::size_t kMostMessageBytes = 200;

std::string formatted(const char* format, va_list arguments) {
  char text[kMostMessageBytes];
  std::vsnprintf(text, sizeof text, format, arguments);
  return printable(text, kMostMessageBytes);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

TiffBytes TiffBytes::of(const InputFile& file) {
  return {
      .read = [&file](Index offset, void* to, Index most) { return file.read(offset, to, most); },
      .size = file.size()};
}

TiffBytes TiffBytes::of(std::string& memory) {
  const auto read = [&memory](Index offset, void* to, Index most) {
    return static_cast<Index>(memory.copy(static_cast<char*>(to), most, offset));
  };
  const auto write = [&memory](Index offset, std::string_view bytes) {
    memory.resize(std::max<std::size_t>(memory.size(), offset + bytes.size()));
    memory.replace(offset, bytes.size(), bytes);
  };
  return {read, write, std::ssize(memory)};
}

struct TiffHandle::Callbacks {
  static TiffHandle& of(void* handle) { return *static_cast<TiffHandle*>(handle); }

  // No exception may pass through C.
  template <class Action>
  static tmsize_t transfer(TiffHandle& self, const Action& action) noexcept {
    try {
      const Index count = action();
      self.position_ += count;
      return count;
    } catch (...) {
      if (!self.exception_) self.exception_ = std::current_exception();
      return -1;
    }
  }

  static tmsize_t read(thandle_t handle, void* to, tmsize_t most) {
    TiffHandle& self = of(handle);
    const TiffBytes& bytes = self.bytes_;
    if (self.position_ < 0 || self.position_ >= bytes.size - bytes.shift) return 0;
    return transfer(self, [&] { return bytes.read(self.position_ + bytes.shift, to, most); });
  }

  static tmsize_t write(thandle_t handle, void* from, tmsize_t count) {
    TiffHandle& self = of(handle);
    TiffBytes& bytes = self.bytes_;
    return transfer(self, [&] {
      bytes.write(self.position_,
                  {static_cast<const char*>(from), static_cast<std::size_t>(count)});
      if (bytes.append_at == self.position_) bytes.append_at = self.position_ + count;
      bytes.size = std::max(bytes.size, self.position_ + count);
      return count;
    });
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    TiffHandle& self = of(handle);
    if (whence == SEEK_CUR) offset += self.position_;
    if (whence == SEEK_END) offset += self.bytes_.append_at.value_or(self.bytes_.size);
    self.position_ = static_cast<Index>(offset);
    return offset;
  }

  static toff_t size(thandle_t handle) { return of(handle).bytes_.size; }

  static int map(thandle_t handle, void** start, toff_t* bytes) {
    *start = of(handle).bytes_.mapped;
    *bytes = size(handle);
    return *start != nullptr ? 1 : 0;
  }

  static int error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                   va_list arguments) {
    TiffHandle& self = of(handle);
    if (self.cause_.empty()) self.cause_ = formatted(format, arguments);
    return 1;
  }

  // libtiff tells these kinds apart by their words alone.
  static int warning(TIFF* tiff, void* handle, const char* module, const char* format,
                     va_list arguments) {
    TiffHandle& self = of(handle);
    const std::string_view from = module != nullptr ? module : "";
    const bool patches = from == "JPEGLib" || from == "PackBitsDecode" || from.starts_with("Fax");
    const bool cuts = contains(format, "IO error");
    self.patched_ = self.patched_ || patches;
    self.cut_short_ = self.cut_short_ || cuts;
    self.skipped_tag_ =
        self.skipped_tag_ || contains(format, "tag ignored") || contains(format, "incorrect count");
    return patches || cuts || contains(format, "looping")
               ? error(tiff, handle, module, format, arguments)
               : 1;
  }
};

TiffHandle::TiffHandle(TiffBytes bytes, const char* mode, std::string failure)
    : bytes_(std::move(bytes)), failure_(std::move(failure)) {
  TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options, Callbacks::error, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options, Callbacks::warning, this);
  tiff_ = TIFFClientOpenExt(
      "TIFF", mode, this, Callbacks::read, Callbacks::write, Callbacks::seek,
      [](thandle_t) { return 0; }, Callbacks::size, Callbacks::map, [](thandle_t, void*, toff_t) {},
      options);
  TIFFOpenOptionsFree(options);
  if (tiff_ == nullptr) check(false);
}

TiffHandle::~TiffHandle() { TIFFCleanup(tiff_); }

void TiffHandle::check(bool succeeded, const std::string& advice) {
  if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
  const std::string cause = std::exchange(cause_, "");
  patched_ = cut_short_ = false;
  if (!succeeded) throw Error(failure_ + (cause.empty() ? "" : " (" + cause + ")") + advice);
}

}  // namespace faltung::cli
