"""Writing the files that the tests read."""

import bz2
import gzip
import json
import lzma
from importlib import import_module

import pytest

from complex_tokenization import Reader
from complex_tokenization.reading import files

CODE = "def f():\n    return 1\n\nx = f()\n"
ZSTD = import_module(files.ZSTD)
COMPRESSORS = {"gz": gzip, "xz": lzma, "bz2": bz2, "zst": ZSTD}


def read(folder, name, data, **options):
    (folder / name).write_bytes(data)
    reader = Reader(folder / name, **options)
    return list(reader if "documents" in options else reader.by_line())


def fill(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def write_records(path, records, rows_at_once=2):
    if path.suffix == ".json":
        path.write_text(json.dumps(records))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        arrow = pytest.importorskip("pyarrow")
        rows = arrow.Table.from_pylist(records)
        if path.suffix in (".pq", ".parquet"):
            import_module("pyarrow.parquet").write_table(rows, path, row_group_size=rows_at_once)
            return
        new_writer = arrow.ipc.new_stream if path.suffix == ".arrow" else arrow.ipc.new_file
        with new_writer(path, rows.schema) as writer:
            writer.write_table(rows, max_chunksize=rows_at_once)
