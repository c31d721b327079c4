#include "binding/python.hpp"
#include "text/documents.hpp"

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

nb::object padded_object(Documents documents) {
  documents.pad();
  return nb::cast(std::move(documents));
}

nb::object documents_of_records(const nb::list& records, size_t most_bytes) {
  const auto field = checked(PyUnicode_InternFromString("text"));
  Documents documents(most_bytes);
  for (const nb::handle record : records) {
    const BorrowedBytes written(nb::getattr(record, field));
    if (!documents.add_json_string(written.view())) {
      return nb::none();
    }
  }
  return padded_object(std::move(documents));
}

template <class Offset>
nb::object documents_of_column(const nb::ndarray<const Offset, nb::ndim<1>, nb::c_contig>& offsets, nb::handle data) {
  const BorrowedBytes bytes(data);
  Documents documents(0);
  if (!documents.add_column(std::span(offsets.data(), offsets.size()), bytes.view())) {
    return nb::none();
  }
  return padded_object(std::move(documents));
}

}  // namespace

void bind_reading(nb::module_& module) {
  module.def("is_utf8", [](const nb::bytes& bytes) { return is_utf8(view_of(bytes)); });
  module.def("count_lines", [](const nb::bytes& bytes) { return count_lines(view_of(bytes)); });
  module.def("count_object_lines", [](const nb::bytes& bytes) { return count_object_lines(view_of(bytes)); });

  nb::class_<Documents>(module, "Documents")
      .def_static("of_records", documents_of_records)
      .def_static("of_column", documents_of_column<int32_t>, nb::arg().noconvert(), nb::arg())
      .def_static("of_column", documents_of_column<int64_t>, nb::arg().noconvert(), nb::arg())
      .def_prop_ro("total_bytes", &Documents::total_bytes)
      .def("texts", [](const Documents& documents) {
        nb::list texts;
        for (size_t index = 0; index < documents.size(); ++index) {
          texts.append(to_str(documents[index]));
        }
        return texts;
      });
}

}  // namespace ctok
