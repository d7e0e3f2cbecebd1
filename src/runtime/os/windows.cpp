#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <process.h>
#include <windows.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <vector>

#include "runtime/os/os.h"

namespace faltung::os {
namespace {

namespace fs = std::filesystem;

std::string narrow(const std::wstring& text) {
  const std::u8string bytes = fs::path(text).u8string();
  return {bytes.begin(), bytes.end()};
}

fs::path path_from(std::string_view text) { return std::u8string(text.begin(), text.end()); }

[[noreturn]] void fail(DWORD error) {
  throw std::system_error(static_cast<int>(error), std::system_category());
}

// A file that is being replaced or deleted gives the second.
bool is_busy(DWORD error) {
  return error == ERROR_SHARING_VIOLATION || error == ERROR_ACCESS_DENIED;
}

// Windows neither replaces a file that is open, nor opens one that is being replaced. Both pass in
// moments. Gives the last error.
template <class Attempt>
DWORD patiently(const Attempt& attempt) {
  constexpr int kMostTries = 100;
  for (int tries = 1; !attempt(); ++tries) {
    const DWORD error = GetLastError();
    if (!is_busy(error) || tries == kMostTries) return error;
    Sleep(5);
  }
  return ERROR_SUCCESS;
}

class File {
 public:
  File() = default;
  ~File() {
    if (handle_ != INVALID_HANDLE_VALUE) CloseHandle(handle_);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  DWORD open(const fs::path& path, DWORD access, DWORD sharing, DWORD creation, DWORD flags = 0) {
    return patiently([&] {
      handle_ = CreateFileW(path.c_str(), access, sharing, nullptr, creation, flags, nullptr);
      return handle_ != INVALID_HANDLE_VALUE;
    });
  }

  std::string read_all(std::size_t most_bytes) const {
    LARGE_INTEGER size{};
    if (GetFileType(handle_) != FILE_TYPE_DISK) fail(ERROR_SEEK_ON_DEVICE);
    if (!GetFileSizeEx(handle_, &size)) fail(GetLastError());
    if (static_cast<std::size_t>(size.QuadPart) > most_bytes) fail(ERROR_FILE_TOO_LARGE);
    std::string text(size.LowPart, '\0');
    DWORD done = 0;
    if (!ReadFile(handle_, text.data(), size.LowPart, &done, nullptr)) fail(GetLastError());
    return text.substr(0, done);
  }

  DWORD write_all(std::string_view text) const {
    DWORD done = 0;
    return WriteFile(handle_, text.data(), static_cast<DWORD>(text.size()), &done, nullptr) &&
                   FlushFileBuffers(handle_)
               ? ERROR_SUCCESS
               : GetLastError();
  }

  // With links followed.
  fs::path path() const {
    std::wstring name(GetFinalPathNameByHandleW(handle_, nullptr, 0, 0), L'\0');
    name.resize(
        GetFinalPathNameByHandleW(handle_, name.data(), static_cast<DWORD>(name.size()), 0));
    if (name.empty()) fail(GetLastError());
    return name;
  }

 private:
  HANDLE handle_ = INVALID_HANDLE_VALUE;
};

constexpr DWORD kSharedWithAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

void replace(const fs::path& target, std::string_view text) {
  const fs::path temporary = target.native() + L".faltung-new";
  DWORD error = ERROR_SUCCESS;
  {
    File file;
    error = file.open(temporary, GENERIC_WRITE, 0, CREATE_ALWAYS);
    if (error == ERROR_SUCCESS) error = file.write_all(text);
  }
  if (error == ERROR_SUCCESS) {
    error = patiently(
        [&] { return MoveFileExW(temporary.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING); });
  }
  if (error == ERROR_SUCCESS) return;
  DeleteFileW(temporary.c_str());
  fail(error);
}

std::string processor_fact(const wchar_t* name) {
  std::array<wchar_t, 256> text{};
  DWORD bytes = sizeof text;
  RegGetValueW(HKEY_LOCAL_MACHINE, LR"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)", name,
               RRF_RT_REG_SZ, nullptr, text.data(), &bytes);
  const std::string fact = narrow(text.data());
  return fact.substr(0, fact.find_last_not_of(' ') + 1);
}

}  // namespace

void* map_pages(std::size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}
void unmap_pages(void* start, std::size_t /*bytes*/) { VirtualFree(start, 0, MEM_RELEASE); }
void prefer_huge_pages(void* /*start*/, std::size_t /*bytes*/) {}  // They need a privilege.
void drop_in_forked_children(void* /*start*/, std::size_t /*bytes*/) {}

bool start_thread(Task& task) {
  HMODULE self = nullptr;  // It must outlive the thread.
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&start_thread), &self);
  const auto entry = [](void* own) {
    (*static_cast<Task*>(own))();
    return 0U;
  };
  const std::uintptr_t thread = _beginthreadex(nullptr, kLeastStackBytes, entry, &task,
                                               STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread != 0) CloseHandle(std::bit_cast<HANDLE>(thread));
  return thread != 0;
}

void around_forks(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

std::int64_t milliseconds() { return static_cast<std::int64_t>(GetTickCount64()); }

// The masks cover one group of at most 64.
int cores() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return std::max(1, own == all ? static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS))
                                : std::popcount(own));
}

std::int64_t cache_bytes(int level) {
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> facts(
      bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (!GetLogicalProcessorInformation(facts.data(), &bytes)) return 0;
  for (const auto& fact : facts) {
    if (fact.Relationship == RelationCache && fact.Cache.Level == level &&
        fact.Cache.Type != CacheInstruction)
      return fact.Cache.Size;
  }
  return 0;
}

std::string processor_name() {
  return processor_fact(L"ProcessorNameString") + " (" + processor_fact(L"Identifier") + ")";
}

std::string variable(const char* name) {
  const fs::path wide = path_from(name);
  std::wstring value(GetEnvironmentVariableW(wide.c_str(), nullptr, 0), L'\0');
  value.resize(
      GetEnvironmentVariableW(wide.c_str(), value.data(), static_cast<DWORD>(value.size())));
  return narrow(value);
}

std::string home_folder() { return variable("USERPROFILE"); }
std::string cache_folder() { return variable("LOCALAPPDATA"); }

std::string read_shared_file(const std::string& path, std::size_t most_bytes) {
  File file;
  const DWORD error = file.open(path_from(path), GENERIC_READ, kSharedWithAll, OPEN_EXISTING);
  if (error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND) return "";
  if (error != ERROR_SUCCESS) fail(error);
  return file.read_all(most_bytes);
}

bool try_to_update(const std::string& path, std::size_t most_bytes, const Update& update) {
  std::error_code ignored;  // Opening the file will say what is wrong.
  fs::path target = path_from(path);
  fs::create_directories(target.parent_path(), ignored);
  {
    File file;
    const DWORD error = file.open(target, GENERIC_WRITE, kSharedWithAll, OPEN_ALWAYS);
    if (error != ERROR_SUCCESS) fail(error);
    target = file.path();
  }
  // The file itself cannot be the lock, since it must be closed to be replaced.
  File lock;
  const DWORD error = lock.open(target.native() + L".faltung-lock", GENERIC_WRITE, 0, OPEN_ALWAYS,
                                FILE_FLAG_DELETE_ON_CLOSE);
  if (error == ERROR_SHARING_VIOLATION) return false;
  if (error != ERROR_SUCCESS) fail(error);
  if (const auto text = update(read_shared_file(path, most_bytes))) replace(target, *text);
  return true;
}

}  // namespace faltung::os
