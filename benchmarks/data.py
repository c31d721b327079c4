"""The corpora as plain files, made once under build/."""

import json
import lzma
import os
import subprocess
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCES = Path(os.environ.get("CTOK_TEST_DATA", ROOT.parent / "shared"))
FOLDER = ROOT / "build" / "benchmarks"
IDS_TABLE = SOURCES / "ids" / "IDS.TXT.xz"
LINUX_TARBALL = Path("/usr/src/linux-source-6.1.tar.xz")
LINES_PER_SOURCE_DOCUMENT = 200
_COMPRESSORS = {".jsonl.gz": "gzip", ".jsonl.zst": "zstd"}


def path_of(name: str) -> Path:
    """`mix` is the twelve corpora in name order, `linux` the kernel's source, and `linux200` its first 200 MB."""
    path = FOLDER / f"{name}.txt"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".draft")
        with draft.open("wb") as file:
            file.writelines(_blocks_of(name))
        if name.startswith("linux"):
            with draft.open("rb") as file:
                sizes = iter(lambda: sum(map(len, islice(file, LINES_PER_SOURCE_DOCUMENT))), 0)
                path.with_suffix(".sizes").write_bytes(array("q", sizes))
        draft.replace(path)
    return path


def documents(name: str) -> Iterator[str]:
    """Read a corpus: a document is a line without its end, or for source code 200 lines with theirs."""
    path = path_of(name)
    if name.startswith("linux"):
        with path.open("rb") as source:
            yield from (source.read(size).decode() for size in array("q", path.with_suffix(".sizes").read_bytes()))
    else:
        with path.open(encoding="utf-8", newline="\n") as lines:
            yield from (line[:-1] for line in lines)


def converted(name: str, extension: str) -> Path:
    """The corpus's documents as .jsonl, .jsonl.gz, .jsonl.zst or .parquet."""
    path = path_of(name).with_suffix(extension)
    if not path.exists():
        draft = path.with_suffix(".draft")
        if extension == ".jsonl":
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in documents(name))
        elif extension in _COMPRESSORS:
            with draft.open("wb") as file:
                command = [_COMPRESSORS[extension], "--stdout", converted(name, ".jsonl")]
                subprocess.run(command, stdout=file, check=True)
        else:
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table({"text": list(documents(name))}), draft, row_group_size=10_000)
        draft.replace(path)
    return path


def in_parts(name: str, extension: str) -> Path:
    """A folder with the corpus in 32 files of .jsonl.gz or .jsonl.zst, as large corpora come."""
    folder = FOLDER / f"{name}-parts{extension.replace('.', '-')}"
    if not folder.exists():
        draft = folder.with_suffix(".drafts")
        draft.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            ["split", "--number=l/32", "--additional-suffix=.jsonl", converted(name, ".jsonl"), f"{draft}/"], check=True
        )
        parts = list(draft.glob("*.jsonl"))
        subprocess.run([_COMPRESSORS[extension], "--quiet", "--keep", "--force", *parts], check=True)
        for part in parts:
            part.unlink()
        draft.replace(folder)
    return folder


def as_folder(name: str) -> Path:
    """The corpus with a file for each document, as source code comes."""
    folder = FOLDER / name
    if not folder.exists():
        draft = FOLDER / f"{name}.drafts"
        draft.mkdir(parents=True, exist_ok=True)
        for number, text in enumerate(documents(name)):
            (draft / f"{number:07}.txt").write_bytes(text.encode())
        draft.replace(folder)
    return folder


def _blocks_of(name: str) -> Iterator[bytes]:
    if name == "linux":
        import tarfile

        if not LINUX_TARBALL.exists():
            raise SystemExit(f"{LINUX_TARBALL} is missing. Install Debian's package linux-source-6.1.")
        with tarfile.open(LINUX_TARBALL, "r|xz") as archive:
            for member in archive:
                if member.isfile() and member.name.endswith((".c", ".h", ".rst")):
                    file = archive.extractfile(member)
                    assert file
                    yield file.read().decode(errors="ignore").encode()
    elif name == "linux200":
        with path_of("linux").open("rb") as whole:
            yield whole.read(200_000_000) + whole.readline()
    else:
        paths = sorted((SOURCES / "corpora").glob(f"{'*' if name == 'mix' else name}.txt.xz"))
        if not paths:
            raise SystemExit(f"{SOURCES} lacks the corpus {name}. Name the data folder in CTOK_TEST_DATA.")
        yield from (lzma.decompress(path.read_bytes()) for path in paths)
