#pragma once

// What the core asks of the operating system, apart from threads and memory.

#include <cstdint>
#include <span>

namespace ctok {

// Whether this is an x86 processor with AVX2, and with the bit and multiply-add instructions that came with it.
bool has_avx2();

// Fills `content` with a file, and returns whether that has just this size and this time of change, in nanoseconds.
// Python gives up its lock at each system call, so threads that read many small files in Python mostly wait for it.
bool read_unchanged(const char* path, int64_t changed_at, std::span<char> content);

}  // namespace ctok
