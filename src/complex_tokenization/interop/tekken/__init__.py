"""tekken.json, the file of Mistral's newer models."""
