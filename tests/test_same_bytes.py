"""Every system writes the same bytes. `python -m tests.test_same_bytes` stores the digests after a change."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support import ROOT, SAMPLE, ctok

DIGESTS = ROOT / "tests" / "data" / "digests.json"
TEXTS, MODEL, SHARDS = "טקסטים", "מודל.json", "שברים"
SIZE = ("--vocab-size", 700, "--min-frequency", 1)
COMMANDS = [
    ("train", TEXTS, "-o", MODEL, *SIZE),
    ("train", TEXTS, "-o", "super.json", *SIZE, "--variant", "super", "--script", "hebrew"),
    ("train", TEXTS, "-o", "bne.json", *SIZE, "--variant", "bne", "--tie-break", "lowest_ids"),
    ("train", TEXTS, "-o", "unigram.json", *SIZE, "--variant", "unigram"),
    ("train", f"{TEXTS}/a", f"{TEXTS}/a0.txt", "-o", "mixed.json", *SIZE, "--temperature", 3),
    ("count", TEXTS, "-o", "מילים.counts"),
    ("encode", MODEL, TEXTS, "-o", SHARDS, "--documents", "line", "--shard-size", 0.01),
    ("encode", MODEL, TEXTS, "-o", "megatron", "--layout", "megatron"),
    ("export", MODEL, "-o", "יצוא"),
    ("export", MODEL, "-o", "יצוא.tiktoken"),
    ("adapt", "יצוא", TEXTS, "--add", 5, "-o", "מותאם"),
]
LEGACY_CONSOLE = os.environ | {"PYTHONIOENCODING": "cp1252"}


def write_texts(folder):
    """A backslash would sort a0.txt before the folder a."""
    (folder / TEXTS / "a").mkdir(parents=True)
    shutil.copy(SAMPLE, folder / TEXTS / "a" / "א.txt")
    shutil.copy(ROOT / "examples" / "hindi.txt", folder / TEXTS / "a0.txt")


def digests_made_in(folder):
    write_texts(folder)
    for command in COMMANDS:
        ctok(*command, cwd=folder)
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for name in (f"{SHARDS}/manifest.json", "megatron/manifest.json"):  # The plan says where the input lay, and when.
        files[name] = files[name].replace(json.loads(files[name])["plan"].encode(), b"")
    return {name: hashlib.sha256(data).hexdigest()[:16] for name, data in sorted(files.items())}


def test_models_counts_shards_and_exports_have_the_stored_digests(tmp_path):
    assert digests_made_in(tmp_path) == json.loads(DIGESTS.read_bytes())


def test_a_job_resumes_and_speaks_utf8_whatever_the_console(tmp_path):
    write_texts(tmp_path)
    options = {"cwd": tmp_path, "env": LEGACY_CONSOLE}
    assert ctok(*COMMANDS[0], **options).stderr.decode().startswith(f"Wrote {MODEL}: 700 tokens")
    encode = ("encode", MODEL, TEXTS, "-o", SHARDS, "--shard-size", 0.01)
    ctok(*encode, **options)
    first, *others = sorted((tmp_path / SHARDS).glob("*.ids.npy"))
    times = [path.stat().st_mtime_ns for path in others]
    first.write_bytes(first.read_bytes()[:-2])
    ctok(*encode, **options)
    assert [path.stat().st_mtime_ns for path in others] == times != []
    assert not list((tmp_path / SHARDS).glob(".*"))
    texts = [(tmp_path / TEXTS / name).read_bytes() for name in ("a/א.txt", "a0.txt")]
    assert ctok("decode", MODEL, SHARDS, **options).stdout == b"".join(texts)

    shown = ctok("show", MODEL, "שלום * %PATH% ~", **options).stdout.decode()
    assert shown.split("\n")[0].replace("│", "").endswith(" * %PATH% ~")
    text = "שלום\x1a\n\nעולם\n".encode()  # In text mode, Windows would end the input at that control character.
    ids = ctok("encode", MODEL, input=text, **options).stdout
    assert b"\r" not in ids
    assert ctok("decode", MODEL, input=ids, **options).stdout == text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        digests = digests_made_in(Path(scratch))
    DIGESTS.write_bytes(json.dumps(digests, indent=2, ensure_ascii=False).encode() + b"\n")
    print(f"Stored {len(digests)} digests.", file=sys.stderr)
