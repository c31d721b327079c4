#include "base/system.hpp"

#include "base/compiler.hpp"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <string>

bool ctok::has_avx2() { return IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE) != 0; }

bool ctok::read_unchanged(const char* path, int64_t changed_at, std::span<char> content) {
  std::wstring wide(std::char_traits<char>::length(path) + 1, L'\0');
  MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide.data(), static_cast<int>(wide.size()));
  const HANDLE file = CreateFileW(wide.c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                  nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) {
    return false;
  }
  DWORD bytes = 0;
  BY_HANDLE_FILE_INFORMATION status{};
  const bool is_read = ReadFile(file, content.data(), static_cast<DWORD>(content.size()), &bytes, nullptr) != 0 &&
                       GetFileInformationByHandle(file, &status) != 0;
  CloseHandle(file);
  constexpr int64_t kTicksBefore1970 = 116'444'736'000'000'000;  // Each is 100 ns, and they count from 1601.
  const int64_t ticks = (int64_t{status.ftLastWriteTime.dwHighDateTime} << 32) | status.ftLastWriteTime.dwLowDateTime;
  return is_read && bytes == content.size() && status.nFileSizeHigh == 0 && status.nFileSizeLow == bytes &&
         ticks - kTicksBefore1970 == changed_at / 100;
}

#else

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool ctok::has_avx2() {
#ifdef CTOK_X86
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

bool ctok::read_unchanged(const char* path, int64_t changed_at, std::span<char> content) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    return false;
  }
  struct stat status{};
  const auto size = static_cast<ssize_t>(content.size());
  char after = 0;  // Files in /proc claim to be empty.
  const bool is_whole = size > 0 ? read(file, content.data(), content.size()) == size : read(file, &after, 1) == 0;
  const bool is_read = is_whole && fstat(file, &status) == 0;
  close(file);
#ifdef __APPLE__
  const timespec changed = status.st_mtimespec;
#else
  const timespec changed = status.st_mtim;
#endif
  return is_read && status.st_size == size && (changed.tv_sec * 1'000'000'000) + changed.tv_nsec == changed_at;
}

#endif
