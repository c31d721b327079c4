#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"

namespace ctok {

inline constexpr size_t kMaxDocumentBytes = 1'000'000'000;
inline constexpr size_t kPadding = 64;  // How far past a text's end the scanners' wide loads may read.

// A Python string as it lies in memory. Workers turn it into UTF-8 themselves, without the GIL, and
// without the copy that Python would keep attached to the caller's string.
struct Text {
  // The last three are valid UTF-8. kLines has a document on each line, and kPadded is followed by padding.
  enum class Width : uint8_t { kAscii, kOneByte, kTwoBytes, kFourBytes, kUtf8, kLines, kPadded };
  const void* data;
  size_t length;  // In units of its width, so in bytes for UTF-8.
  Width width;
  // A long document comes in passages, cut where nothing reaches across.
  bool is_first = true;
  bool is_last = true;
};

// The texts of one job, which may be still unparsed, or else a stream of such jobs.
class TextInput {
 public:
  TextInput() = default;
  TextInput(const TextInput&) = delete;
  TextInput& operator=(const TextInput&) = delete;
  virtual ~TextInput() = default;

  virtual bool is_stream() const = 0;
  virtual std::unique_ptr<TextInput> read_job() = 0;  // Of a stream. Null at its end.
  virtual size_t size() const = 0;                    // Of a job: about how many bytes.
  virtual std::span<const Text> texts() = 0;          // Of a job, once. They live as long as it does.
};

using NextInput = std::function<std::unique_ptr<TextInput>()>;

[[noreturn]] void refuse_surrogate(uint32_t code, size_t position);

// The text as valid UTF-8, followed by padding. It may lie in `scratch`.
std::string_view to_utf8(const Text& text, Buffer<char>& scratch);

// Pads what the buffer holds likewise, and returns it.
std::string_view padded(Buffer<char>& text);

bool is_utf8(std::string_view bytes);

size_t count_lines(std::string_view bytes);

// Calls on_document for the text, or for each of its lines without the LF or CRLF, padded as by to_utf8.
template <class OnDocument>
void for_each_document(const Text& text, Buffer<char>& scratch, OnDocument on_document) {
  std::string_view rest = to_utf8(text, scratch);
  if (text.width != Text::Width::kLines) {
    on_document(rest);
    return;
  }
  while (!rest.empty()) {
    const size_t end = std::min(rest.find('\n'), rest.size());
    const bool after_return = end > 0 && end < rest.size() && rest[end - 1] == '\r';
    on_document(rest.substr(0, after_return ? end - 1 : end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
}

// Cuts texts into jobs of about `job_length` characters: job i is texts[bounds[i], bounds[i + 1]).
std::vector<size_t> job_bounds(std::span<const Text> texts, size_t job_length);

size_t total_length(std::span<const Text> texts);

}  // namespace ctok
