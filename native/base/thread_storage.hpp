#pragma once

// A thread's own variables are allocated on first use, and the C library aborts if that fails. Throwing is such a
// use, so without care a thread that runs out of memory would abort as it tried to say so.

#include <cstdlib>
#include <exception>

namespace ctok {

inline void prepare_to_throw() { static_cast<void>(std::current_exception()); }

inline bool has_room_for_thread_storage() {
  constexpr size_t kPlenty = size_t{64} << 10;
  void* volatile const room = std::malloc(kPlenty);  // Volatile, or the compiler drops the allocation.
  const bool found = room != nullptr;
  std::free(room);
  return found;
}

}  // namespace ctok
