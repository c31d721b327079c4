"""SentencePiece's BPE models."""
