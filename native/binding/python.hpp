#pragma once

// This folder alone knows Python. Long calls release the GIL, and take it back only to look for signals and to run
// the user's functions.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "base/interrupts.hpp"
#include "base/vocabulary.hpp"
#include "binding/gil.hpp"
#include "text/text.hpp"
#include "text/unicode.hpp"

namespace ctok {

namespace nb = nanobind;
using namespace nb::literals;

template <class Number>
using Numbers = nb::ndarray<const Number, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void bind_text(nb::module_& module);
void bind_reading(nb::module_& module);
void bind_training(nb::module_& module);
void bind_encoding(nb::module_& module);
void bind_scoring(nb::module_& module);

inline Interrupts python_interrupts() {
  prepare_to_throw();
  return Interrupts([] {
    const GilHeld gil;
    if (PyErr_CheckSignals() != 0) {
      throw nb::python_error();
    }
  });
}

template <class Work>
auto without_gil(Work work) {
  Interrupts interrupts = python_interrupts();
  const GilReleased released;
  return work(interrupts);
}

template <class Object = nb::object>
Object checked(PyObject* result) {
  if (result == nullptr) {
    throw nb::python_error();
  }
  return nb::steal<Object>(result);
}

inline nb::str to_str(std::string_view text, const char* errors = "strict") {
  return checked<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), errors));
}

inline nb::bytes to_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

inline std::string_view view_of(nb::handle bytes) {
  const auto object = nb::cast<nb::bytes>(bytes);
  return {object.c_str(), object.size()};
}

// nanobind's own conversions to std::vector and std::string abort if memory runs out, so none is used.
template <class Number>
bool try_numbers(const nb::tuple& items, std::vector<Number>& numbers) {
  numbers.resize(items.size());
  for (size_t index = 0; index < numbers.size(); ++index) {
    if (!nb::try_cast(items[index], numbers[index])) {
      return false;
    }
  }
  return true;
}

template <class Number>
std::vector<Number> numbers_of(nb::handle sequence) {
  std::vector<Number> numbers;
  if (!try_numbers(nb::tuple(sequence), numbers)) {
    throw nb::type_error("An item is not an integer of the range that the core needs.");
  }
  return numbers;
}

inline std::vector<Merge> merges_of(nb::handle sequence) {
  const nb::tuple items(sequence);
  std::vector<Merge> merges;
  merges.reserve(items.size());
  for (const nb::handle merge : items) {
    merges.push_back(numbers_of<TokenId>(merge));
  }
  return merges;
}

inline nb::list to_list(std::span<const uint32_t> numbers) {
  auto list = checked<nb::list>(PyList_New(static_cast<Py_ssize_t>(numbers.size())));
  for (size_t index = 0; index < numbers.size(); ++index) {
    NB_LIST_SET_ITEM(list.ptr(), static_cast<Py_ssize_t>(index),
                     checked(PyLong_FromUnsignedLong(numbers[index])).release().ptr());
  }
  return list;
}

// A tuple of numbers or strings can be in no cycle. Telling the collector so saves it a pass over each of thousands.
template <class Items, class Convert>
nb::tuple to_plain_tuple(const Items& items, Convert convert) {
  auto tuple = checked<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(items.size())));
  for (size_t index = 0; index < items.size(); ++index) {
    NB_TUPLE_SET_ITEM(tuple.ptr(), static_cast<Py_ssize_t>(index), convert(items[index]).release().ptr());
  }
  PyObject_GC_UnTrack(tuple.ptr());
  return tuple;
}

template <class T>
nb::object to_array(Buffer<T> values) {
  values.reserve(1);
  auto owned = std::make_unique<Buffer<T>>(std::move(values));
  const nb::capsule owner(owned.get(), [](void* buffer) noexcept { delete static_cast<Buffer<T>*>(buffer); });
  Buffer<T>& buffer = *owned.release();
  return nb::cast(nb::ndarray<nb::numpy, T, nb::ndim<1>>(buffer.data(), {buffer.size()}, owner));
}

inline nb::object type_name_of(nb::handle object) { return checked(PyType_GetName(Py_TYPE(object.ptr()))); }

inline Text text_of(nb::handle object, const char* argument) {
  PyObject* const text = object.ptr();
  if (!PyUnicode_Check(text)) {
    PyErr_Format(PyExc_TypeError, "%s must be str, not %U.", argument, type_name_of(object).ptr());
    throw nb::python_error();
  }
#ifdef Py_LIMITED_API
  // The stable ABI hides how a string is stored. So Python converts it here, and keeps that copy with the string.
  Py_ssize_t size = 0;
  if (const char* const utf8 = PyUnicode_AsUTF8AndSize(text, &size)) {
    return {utf8, static_cast<size_t>(size), Text::Width::kUtf8};
  }
  PyErr_Clear();
  const auto length = static_cast<size_t>(PyUnicode_GetLength(text));
  for (size_t position = 0; position < length; ++position) {
    if (const uint32_t code = PyUnicode_ReadChar(text, static_cast<Py_ssize_t>(position)); is_surrogate(code)) {
      refuse_surrogate(code, position);
    }
  }
  throw std::bad_alloc();
#else
#if PY_VERSION_HEX < 0x030C0000
  if (PyUnicode_READY(text) != 0) {
    throw nb::python_error();
  }
#endif
  Text::Width width = Text::Width::kFourBytes;
  if (PyUnicode_KIND(text) == PyUnicode_1BYTE_KIND) {
    width = PyUnicode_IS_ASCII(text) != 0 ? Text::Width::kAscii : Text::Width::kOneByte;
  } else if (PyUnicode_KIND(text) == PyUnicode_2BYTE_KIND) {
    width = Text::Width::kTwoBytes;
  }
  return {PyUnicode_DATA(text), static_cast<size_t>(PyUnicode_GET_LENGTH(text)), width};
#endif
}

inline constexpr const char* kItemOfTexts = "Each item of texts";

// A tuple, so that no other thread can free a string while the GIL is released.
inline std::vector<Text> texts_of(const nb::tuple& objects, const char* argument = kItemOfTexts) {
  std::vector<Text> texts;
  texts.reserve(objects.size());
  for (const nb::handle object : objects) {
    texts.push_back(text_of(object, argument));
  }
  return texts;
}

// A Python function that any thread may call on a string. Its caller keeps it alive: a reference held
// here would hide cycles from the garbage collector.
template <class Result>
std::function<Result(std::string_view)> callback(nb::handle function) {
  if (function.is_none()) {
    return {};
  }
  return [function](std::string_view text) {
    keep_thread_state();
    const GilHeld gil;
    const nb::str argument = to_str(text);
    const auto call = [&] { return PyObject_CallFunctionObjArgs(function.ptr(), argument.ptr(), nullptr); };
    return numbers_of<typename Result::value_type>(checked(into_python(call)));
  };
}

inline Vocabulary vocabulary_of(const nb::list& tokens) {
  Vocabulary vocabulary;
  for (const nb::handle token : tokens) {
    vocabulary.add(view_of(token));
  }
  return vocabulary;
}

}  // namespace ctok
