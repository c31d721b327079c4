"""From text to words: special tokens, normalizers and pretokenizers."""
