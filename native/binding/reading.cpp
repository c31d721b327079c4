#include <optional>

#include "base/system.hpp"
#include "binding/python.hpp"
#include "text/documents.hpp"
#include "text/json_lines.hpp"

namespace ctok {
namespace {

// The bytes of any object that lends them.
class BorrowedBytes {
 public:
  explicit BorrowedBytes(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_SIMPLE) != 0) {
      throw nb::python_error();
    }
  }
  BorrowedBytes(const BorrowedBytes&) = delete;
  BorrowedBytes& operator=(const BorrowedBytes&) = delete;
  ~BorrowedBytes() { PyBuffer_Release(&buffer_); }

  std::string_view view() const { return {static_cast<const char*>(buffer_.buf), static_cast<size_t>(buffer_.len)}; }

 private:
  Py_buffer buffer_{};
};

// Taking the GIL back can cost more than looking at a short text.
template <class Scan>
auto scanning(size_t bytes, Scan scan) {
  constexpr size_t kWorthReleasingGil = size_t{1} << 16;
  std::optional<GilReleased> released;
  if (bytes >= kWorthReleasingGil) {
    released.emplace();
  }
  return scan();
}

bool holds_any(std::string_view text, std::string_view bytes) {
  return std::ranges::any_of(bytes, [text](char byte) { return text.find(byte) != std::string_view::npos; });
}

bool is_utf8_without(const nb::bytes& data, const nb::bytes& unwanted) {
  const std::string_view text = view_of(data);
  const std::string_view bytes = view_of(unwanted);
  return scanning(text.size(), [&] { return is_utf8(text) && !holds_any(text, bytes); });
}

// Gives None unless add(documents) holds, and none of them has an unwanted byte.
template <class Add>
nb::object documents_by(Add add, size_t most_bytes, const nb::bytes& unwanted) {
  const std::string_view bytes = view_of(unwanted);
  Documents documents(most_bytes);
  if (!scanning(most_bytes, [&] { return add(documents) && !holds_any(documents.joined(), bytes); })) {
    return nb::none();
  }
  documents.pad();
  return nb::cast(std::move(documents));
}

nb::object documents_of_json_lines(const nb::bytes& block, const nb::bytes& field, const nb::bytes& unwanted) {
  const std::string_view lines = view_of(block);
  const std::string_view name = view_of(field);
  const auto add = [&](Documents& documents) { return is_utf8(lines) && add_json_lines(lines, name, documents); };
  return documents_by(add, lines.size(), unwanted);
}

template <class Offset>
nb::object documents_of_column(const Numbers<Offset>& array, nb::handle data, const nb::bytes& unwanted) {
  const BorrowedBytes bytes(data);
  const std::span offsets(array.data(), array.size());
  const size_t claimed = offsets.empty() ? 0 : static_cast<size_t>(offsets.back()) - static_cast<size_t>(offsets[0]);
  const auto add = [&](Documents& documents) { return documents.add_column(offsets, bytes.view()); };
  return documents_by(add, std::min(claimed, bytes.view().size()), unwanted);
}

// Whether reading/text.py would surely take this as it is: it has no byte order mark, and does not begin like JSON.
bool is_plain_text(std::string_view text, std::string_view unwanted) {
  const auto without_space = [](std::string_view rest) {
    return rest.substr(std::min(rest.find_first_not_of(" \t\n\v\f\r"), rest.size()));
  };
  const std::string_view start = without_space(text);
  const std::string_view next = without_space(start.substr(std::min<size_t>(1, start.size())));
  const bool begins_oddly =
      (start.starts_with('{') && next.starts_with('"')) || (start.starts_with('[') && next.starts_with('{'));
  return !begins_oddly && !text.starts_with("\xEF\xBB\xBF") && text.find('\0') == std::string_view::npos &&
         !holds_any(text, unwanted) && is_utf8(text);
}

// Each file is a path, a size and a time of change. They become one batch, of whole files or of their lines. It is None
// if Python must read one of them, to say what is wrong.
nb::object batch_of_files(const nb::list& files, bool by_line, const nb::bytes& unwanted) {
  struct Listed {
    nb::bytes path;
    size_t size;
    int64_t changed_at;
  };
  std::vector<Listed> listed;
  size_t total = 0;
  for (const nb::handle file : files) {
    auto path = checked<nb::bytes>(PyUnicode_EncodeFSDefault(nb::object(file[0]).ptr()));
    listed.push_back({std::move(path), nb::cast<size_t>(file[1]), 0});
    nb::try_cast(file[2], listed.back().changed_at);  // A time that does not fit then matches no file.
    total += listed.back().size + 1;
  }
  const std::string unwanted_bytes = std::string(view_of(unwanted)) + (by_line ? "\r" : "");
  Documents documents(total);
  const auto add = [&](const Listed& file) {
    char* const start = documents.room_for(file.size + 1);
    const std::string_view text(start, file.size);
    if (!read_unchanged(file.path.c_str(), file.changed_at, {start, file.size}) ||
        !is_plain_text(text, unwanted_bytes)) {
      return false;
    }
    start[file.size] = '\n';
    const bool lacks_line_end = by_line && !text.empty() && !text.ends_with('\n');
    documents.end_document(start + file.size + static_cast<size_t>(lacks_line_end));
    return true;
  };
  if (!without_gil([&](Interrupts&) { return std::ranges::all_of(listed, add); })) {
    return nb::none();
  }
  documents.pad();
  return by_line ? to_bytes(documents.joined()) : nb::cast(std::move(documents));
}

}  // namespace

void bind_reading(nb::module_& module) {
  module.def("is_utf8", is_utf8_without, "data"_a, "without"_a = nb::bytes("", 0));
  module.def("batch_of_files", batch_of_files);
  module.def("count_lines", [](const nb::bytes& bytes) { return count_lines(view_of(bytes)); });

  nb::class_<ArrayAsLines>(module, "ArrayAsLines")
      .def(nb::init<>())
      .def_prop_ro("is_whole", &ArrayAsLines::is_whole)
      .def("lines_of", [](ArrayAsLines& array, const nb::bytes& chunk) {
        const std::string_view text = view_of(chunk);
        Buffer<char> lines;
        scanning(text.size(), [&] { array.add(text, lines); });
        return to_bytes({lines.data(), lines.size()});
      });

  nb::class_<Documents>(module, "Documents")
      .def_static("of_json_lines", documents_of_json_lines)
      .def_static("of_column", documents_of_column<int32_t>, nb::arg().noconvert(), nb::arg(), nb::arg())
      .def_static("of_column", documents_of_column<int64_t>, nb::arg().noconvert(), nb::arg(), nb::arg())
      .def("texts", [](const Documents& documents) {
        nb::list texts;
        for (size_t index = 0; index < documents.size(); ++index) {
          texts.append(to_str(documents[index]));
        }
        return texts;
      });
}

}  // namespace ctok
