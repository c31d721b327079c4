"""The formats, by name. `sections.py` says how each is read and cut."""

FORMATS = {
    "text": (".txt",),
    "jsonl": (".jsonl", ".ndjson", ".jsonlines", ".jl"),
    "json": (".json",),
    "csv": (".csv",),
    "tsv": (".tsv",),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather"),
}
FORMAT_OF_EXTENSION = {extension: name for name, extensions in FORMATS.items() for extension in extensions}

# These have no encoding, and are not read from front to back.
BINARY_FORMATS = {"parquet", "arrow"}

# Among code, these are files like any other. Julia's end in .jl.
ALSO_AMONG_CODE = (".json", ".jl", ".csv", ".tsv")
