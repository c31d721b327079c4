#pragma once

#include <string_view>

#include "text/documents.hpp"

namespace ctok {

// Adds one top-level field of each line's object. The lines are valid UTF-8, and blank ones are passed over.
//
// It takes only what Python's `json` reads the same way, and returns false for all else, such as a fault or NaN. Python
// then reads those lines itself, and says what is wrong.
bool add_json_lines(std::string_view lines, std::string_view field, Documents& documents);

// Rewrites one JSON array, chunk by chunk, so that each item has a line of its own. It checks only the brackets, and
// leaves all else to the reader of those lines.
class ArrayAsLines {
 public:
  void add(std::string_view chunk, Buffer<char>& lines);

  // Whether the array has ended, and only white space has followed.
  bool is_whole() const { return has_ended_ && !has_more_; }

 private:
  size_t depth_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool has_ended_ = false;
  bool has_more_ = false;
};

}  // namespace ctok
