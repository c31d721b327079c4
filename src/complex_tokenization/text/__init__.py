"""From text to words: special tokens and pretokenizers."""
