#pragma once

// Python gives up its lock at each system call, so threads that read many small files in Python mostly wait for it.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <span>

namespace ctok {

// Fills `content` with a file, and returns whether that has just this size and this time of change, in nanoseconds.
inline bool read_unchanged(const char* path, int64_t changed_at, std::span<char> content) {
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
  return is_read && status.st_size == size &&
         (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec == changed_at;
}

}  // namespace ctok
