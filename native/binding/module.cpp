#include "binding/python.hpp"
#include "text/units.hpp"

NB_MODULE(_native, module) {
  module.attr("MAX_VOCABULARY") = ctok::kMaxVocabulary;
  module.attr("MAX_DOCUMENT_BYTES") = ctok::kMaxDocumentBytes;
  module.attr("MAX_MERGE_SIZE") = ctok::kMaxMergeSize;
  module.attr("MAX_GRAPH_DEPTH") = ctok::kMaxGraphDepth;
  nanobind::set_leak_warnings(false);  // Tokenizers that daemon threads or notebooks hold at exit are no leak.
  ctok::prepare_to_throw();
  ctok::bind_text(module);
  ctok::bind_reading(module);
  ctok::bind_training(module);
  ctok::bind_encoding(module);
  ctok::bind_scoring(module);
}
