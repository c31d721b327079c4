#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include "base/compiler.hpp"
#include "base/pages.hpp"

namespace ctok {

// A vector for the large arrays. Unlike std::vector it leaves new elements unwritten, and grows without copying.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  Buffer(size_t size, T value) { assign(size, value); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { release({data_, bytes_}); }

  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  size_t bytes_held() const { return bytes_; }

  void clear() { size_ = 0; }
  void reserve(size_t capacity) {
    if (capacity > capacity_) [[unlikely]] {
      grow(capacity);
    }
  }
  void resize(size_t size) {
    reserve(size);
    size_ = size;
  }
  void assign(size_t size, T value) {
    resize(size);
    std::fill_n(data_, size, value);
  }
  void push_back(T value) {
    reserve(size_ + 1);
    data_[size_++] = value;
  }
  void append(std::span<const T> values) {
    reserve(size_ + values.size());
    std::copy(values.begin(), values.end(), end());
    size_ += values.size();
  }

  // For hot loops: write up to `count` elements at the result, then pass their end to `commit`.
  T* room_for(size_t count) {
    reserve(size_ + count);
    return end();
  }
  void commit(const T* new_end) { size_ = static_cast<size_t>(new_end - data_); }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    std::swap(bytes_, other.bytes_);
  }

  CTOK_NOINLINE void grow(size_t needed) {
    const size_t capacity = std::max({needed, capacity_ + (capacity_ / 2), size_t{16}});
    const Block block = grown({data_, bytes_}, capacity * sizeof(T));
    data_ = static_cast<T*>(block.start);
    bytes_ = block.bytes;
    capacity_ = bytes_ / sizeof(T);
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t bytes_ = 0;
};

}  // namespace ctok
