#pragma once

// Giving up the GIL and taking it back, safely even while Python exits.

#include <Python.h>

#include <chrono>
#include <new>
#include <stdexcept>
#include <thread>

#include "base/compiler.hpp"
#include "base/thread_storage.hpp"

namespace ctok {

// Makes a call of Python's that may wait for the GIL. Before 3.14, an exiting Python ends a daemon thread there by
// unwinding its stack, which would run our destructors without the GIL and abort. So it sleeps until the process ends.
template <class Call>
CTOK_NOINLINE auto into_python(Call call) {
  try {
    return call();
  } catch (...) {
    for (;;) {
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }
}

class GilReleased {
 public:
  GilReleased() : state_(PyEval_SaveThread()) {}
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {
    into_python([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

class GilHeld {
 public:
  GilHeld() {
    if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) {
      throw std::runtime_error("Python is exiting.");  // It could not make this thread a state any more.
    }
    state_ = into_python([] { return PyGILState_Ensure(); });
  }
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  ~GilHeld() {
    into_python([this] { PyGILState_Release(state_); });
  }

 private:
  PyGILState_STATE state_;
};

// Keeps a helper thread's Python state until the thread ends. Making one for each call costs more than the call.
// Windows ends a thread under the lock that loading a library needs, so there it must not wait for the GIL then.
inline void keep_thread_state() {
#ifndef _WIN32
  struct Kept {
    GilHeld made;
    GilReleased released;
  };
  if (PyGILState_GetThisThreadState() == nullptr) {
    if (!has_room_for_thread_storage()) {
      throw std::bad_alloc();
    }
    thread_local const Kept kept;
  }
#endif
}

}  // namespace ctok
