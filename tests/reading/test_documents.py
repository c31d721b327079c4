"""What a document is, and files that could be misread in silence."""

import gzip
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from complex_tokenization.base.urls import redacted
from complex_tokenization.reading import files
from tests.reading.samples import CODE, fill, write_records
from tests.support import CTOK, SMOLLM, by_tasks, ctok, files_in, hub_file, serving

RECORD_FILES = ["a.json", "a.jsonl", "a.pq", "a.arrow"]


def test_a_text_file_is_one_document(tmp_path):
    fill(tmp_path, {"a.py": CODE, "b.py": ""})
    (tmp_path / "c.json.gz").write_bytes(gzip.compress(b'{"text": "c"}\n{"text": "d"}\n'))
    assert list(Reader(tmp_path)) == list(Reader(tmp_path, documents="file")) == [CODE, "", "c", "d"]


@pytest.mark.parametrize("block_size", [1, 5, 1 << 20])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_blank_lines_part_paragraphs(end, block_size, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", block_size)
    (tmp_path / "a.txt").write_bytes("\ufeff\n a\nb \n\n\n\tc\n \t\nd\n\ne".replace("\n", end).encode())
    reader = Reader(tmp_path / "a.txt", documents="paragraph")
    for size in range(1, 30):
        assert list(reader) == by_tasks(reader, size) == [f" a{end}b ", "\tc", "d", "e"]


@pytest.mark.parametrize("name", ["a.txt", "a.gz"])
def test_a_bad_line_of_a_long_file_is_named_or_left_out(name, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
    lines = [b"some words on line %d\n" % number for number in range(300)]
    data = b"".join([*lines[:250], b"a bad \xff line, which has many places to cut\n", *lines[250:]])
    (tmp_path / name).write_bytes(gzip.compress(data) if name == "a.gz" else data)
    with pytest.raises(ValueError, match="line 251: the bytes"):
        Tokenizer().encode_to_numpy(Reader(tmp_path / name))
    with pytest.warns(UserWarning, match="Skipped 1 .*line 251"):
        ids, bounds = Tokenizer().encode_to_numpy(Reader(tmp_path / name, on_error="skip"))
    assert (bytes(ids.tolist()), len(bounds)) == (b"".join(lines), 2)


def test_a_file_that_is_cut_off_still_ends_its_document(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"some words\n" * 100 + b"cut", 0)[:-8])
    (tmp_path / "b.txt").write_text("b")
    with pytest.warns(UserWarning, match="Skipped 1 .*line 101"):
        ids, bounds = Tokenizer().encode_to_numpy(Reader(tmp_path, on_error="skip"))
    assert (bytes(ids.tolist()), bounds.tolist()) == (b"some words\n" * 100 + b"b", [0, 1100, 1101])


def test_printing_ids_stays_a_filter(tmp_path):
    Tokenizer(eos_token="<end>").save(model := tmp_path / "model.json")
    assert ctok("encode", model, input=b"a\n\nb\n").stdout == b"97\n\n98\n"
    text = b"some words\n" * 100_000
    printed = ctok("encode", model, "--documents", "file", input=text).stdout
    assert printed == " ".join(map(str, text)).encode() + b"\n"


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00001.jsonl", "data/test-00000-of-00001.jsonl"],
        ["en/train/0.jsonl", "en/validation/0.jsonl"],
        ["c4-train.00000.json", "c4-validation.00000.json"],
        ["train.txt", "dev.txt"],
        ["wiki.train.raw", "wiki.valid.raw"],
    ],
    ids=lambda names: names[0],
)
def test_splits_are_not_mixed_and_the_remedy_works(names, tmp_path):
    texts = [json.dumps({"text": text}) if "json" in names[0] else text for text in ("learn", "test")]
    fill(tmp_path, dict(zip(names, texts, strict=True)))
    for source in (tmp_path, f"{tmp_path}/**", f"file://{tmp_path}"):
        with pytest.raises(ValueError, match="different splits") as caught:
            Reader(source)
        assert list(Reader(re.search("as in '(.*)'", str(caught.value))[1])) == ["learn"]
    assert list(Reader([tmp_path / name for name in names])) == ["learn", "test"]


def test_source_code_and_books_have_no_splits(tmp_path):
    names = ["The Test.txt", "The Train.txt", "requirements-dev.txt", "test.py", "tests/test_a.py", "train.py"]
    fill(tmp_path / "train", {name: name for name in names})
    assert list(Reader(tmp_path / "train")) == names


def test_text_beside_records_is_read(tmp_path):
    pages = {f"{number:02}.md": f"# {number}\n" for number in range(20)} | {"README.md": "About\n"}
    fill(tmp_path, {**pages, "z.jsonl": '{"text": "z"}', "logo.png": "\0"})
    with pytest.warns(UserWarning, match=r"Left out 1 .*logo\.png"):
        assert list(Reader(tmp_path)) == [*pages.values(), "z"]


@pytest.mark.parametrize("name", RECORD_FILES)
def test_several_fields_and_paths_through_lists(name, tmp_path):
    messages = [{"role": "user", "content": "hi", "tags": ["x", "y"]}, {"role": "bot", "content": "yes", "tags": []}]
    write_records(path := tmp_path / name, [{"a": "2", "q": "1", "messages": messages}])
    assert list(Reader(path, field=["q", "a"])) == ["1\n2"]
    assert list(Reader(path, field="messages.content")) == ["hi\nyes"]
    assert list(Reader(path, field=["messages.tags", "q"])) == ["x\ny\n1"]
    with pytest.raises(ValueError, match=r"'messages\.content'.*`field`"):
        list(Reader(path, field=["q", "messages"]))


def test_the_command_takes_several_fields(tmp_path):
    Tokenizer().save(tmp_path / "model.json")
    fill(tmp_path, {"a.csv": "a,q\n2,1\n", "b.jsonl": '{"a": "4", "q": "3"}'})
    printed = ctok("encode", "model.json", "a.csv", "b.jsonl", "--field", "q", "--field", "a", cwd=tmp_path).stdout
    assert printed == b"49 10 50\n51 10 52\n"


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize("texts", [['"Come in.', "It rains.", 'Sit down."'], ['"Yes," he said.'], ['"Yes."'], ['"No']])
def test_tsv_whose_quotes_are_text(texts, on_error, tmp_path):
    rows = "".join(f"{number}.mp3\t{text}\n" for number, text in enumerate(texts))
    fill(tmp_path, {"a.tsv": f"path\ttext\n{rows}", "b.tsv": rows})
    for name, options in [("a.tsv", {}), ("b.tsv", {"header": False, "field": "2"})]:
        with pytest.raises(ValueError, match=r"quoting is in doubt.*`quoting=False`"):
            list(Reader(tmp_path / name, on_error=on_error, **options))
        assert list(Reader(tmp_path / name, quoting=False, **options)) == texts
    with pytest.raises(ValueError, match="`header=False`"):
        list(Reader(tmp_path / "b.tsv"))


def test_tsv_that_is_said_to_be_quoted(tmp_path):
    fill(tmp_path, {"a.tsv": 'id\ttext\n1\t"a\nb\tc"\n', "b.tsv": '"id"\t"text"\n"1"\t"a"\n'})
    assert list(Reader(tmp_path / "a.tsv", quoting=True)) == ["a\nb\tc"]
    assert list(Reader(tmp_path / "b.tsv")) == ["a"]
    Tokenizer().save(tmp_path / "model.json")
    options = ["--format", "tsv", "--no-header", "--no-quoting", "--field", "2"]
    assert ctok("encode", tmp_path / "model.json", *options, input=b'x\t"a\n').stdout == b"34 97\n"


@pytest.mark.parametrize("text", ['{"id": "1", "text": "\\u05d0"}\n', '[\n {"text": "\\u05d0"}\n]', '{"text": "א"}'])
def test_json_under_another_name_is_refused_and_both_remedies_work(text, tmp_path):
    fill(tmp_path, {"wiki/AA/wiki_00": text})
    for documents in ("file", "line"):
        with pytest.raises(ValueError, match=r"wiki_00.*`format='json'`.*`format='text'`"):
            list(Reader(tmp_path, documents=documents))
    assert list(Reader(tmp_path, format="json")) == ["א"]
    assert list(Reader(tmp_path, format="text")) == [text]


@pytest.mark.parametrize("name", [*RECORD_FILES, "a.csv", "a.txt"])
def test_a_byte_that_the_model_lacks_is_named_or_skipped(name, tmp_path):
    tokenizer = Tokenizer.from_pretrained(hub_file(SMOLLM))
    texts = ["text", "a\x1db", "c"]
    if name in RECORD_FILES:
        write_records(tmp_path / name, [{"text": text} for text in texts])
    else:
        fill(tmp_path, {name: "\n".join(texts)})
    expected = {"a.csv": ["c"], "a.txt": ["text\nc"]}.get(name, ["text", "c"])
    with pytest.raises(ValueError, match=rf"{name}, \w+ 2: .*byte 0x1D.*`on_error='skip'`"):
        tokenizer.encode_to_numpy(Reader(tmp_path / name))
    with pytest.warns(UserWarning, match="Skipped 1 .* 2: .*0x1D"):
        manifest = tokenizer.encode_to_shards(Reader(tmp_path / name, on_error="skip"), tmp_path / "shards")
    assert manifest["skipped"] == 1
    assert [tokenizer.decode(ids[:-1]) for ids in Shards(tmp_path / "shards")] == expected


@pytest.mark.parametrize(
    "command", [["evaluate", "--text"], ["audit", "--text"], ["show", "--file"], ["score", "c", "--lm-text"]]
)
def test_every_command_names_or_skips_a_byte_that_the_model_lacks(command, tmp_path):
    write_records(tmp_path / "a.jsonl", [{"text": "c"}, {"text": "a\x1db"}])
    Tokenizer.from_pretrained(hub_file(SMOLLM)).save(model := tmp_path / "model.json")
    arguments = [command[0], model, *command[1:], tmp_path / "a.jsonl"]
    assert b"a.jsonl, line 2" in ctok(*arguments, check=False).stderr
    assert b"Skipped 1 " in ctok(*arguments, "--on-error", "skip").stderr


class Hub(BaseHTTPRequestHandler):
    """As much of the hub as `hf://` needs, with one dataset of 50 files."""

    contents = {f"data/{number:02}.jsonl": b'{"text": "%02d"}\n' % number for number in range(50)}  # noqa: RUF012

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if "/resolve/" in path:
            return self.answer(self.contents[path.partition("/resolve/main/")[2]])
        self.server.asked.append(path)
        if "/tree/" not in path:
            return self.answer(b'{"id": "us/words"}')
        listed = [] if path.endswith("/data") else [{"type": "directory", "path": "data", "oid": "0", "size": 0}]
        if not listed or "recursive=true" in self.path.lower():
            listed += [{"type": "file", "path": name, "oid": name, "size": 15} for name in self.contents]
        return self.answer(json.dumps(listed).encode())

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("sources", [["data"], ["data/*.jsonl"], list(Hub.contents)], ids=["folder", "glob", "files"])
def test_the_hub_is_asked_for_few_listings(sources, tmp_path):
    pytest.importorskip("huggingface_hub")
    Tokenizer(eos_token="<end>").save(model := tmp_path / "model.json")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        urls = [f"hf://datasets/us/words/{source}" for source in sources]
        try:
            ctok("encode", model, *urls, "-o", tmp_path / "shards", "--shard-size", 0.001, env=environment)
        finally:
            server.shutdown()
    assert 0 < len(server.asked) <= 8
    assert ctok("decode", model, tmp_path / "shards").stdout.split() == [b"%02d" % number for number in range(50)]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss@host/a.txt?X-Amz-Signature=s&b=1", "https://host/a.txt"),
        ("404, url='https://token@host/a?sig=s'. Try", "404, url='https://host/a'. Try"),
        (
            "zip://a.txt::ftp://me:pw@host/b.zip and abfs://c/d?sig=s: gone",
            "zip://a.txt::ftp://host/b.zip and abfs://c/d: gone",
        ),
        ("http:/me:pw@host/a?sig=s: No such file", "http:/host/a: No such file"),
        ("hf://gpt2@main/a?.txt, why? me@host", "hf://gpt2@main/a?.txt, why? me@host"),
    ],
)
def test_a_url_is_shown_without_its_secrets(text, shown):
    assert redacted(text) == shown


def test_no_command_shows_or_stores_a_secret(tmp_path):
    pytest.importorskip("aiohttp")
    fill(tmp_path / "web", {"a.txt": "some words\n" * 20, "b.jsonl": '{"text": "b"}\nbad\n'})
    Tokenizer(eos_token="<end>").save(model := tmp_path / "model.json")
    with serving(tmp_path / "web") as url:
        a, b, gone = (f"{url}/{name}?sig=SECRET".replace("://", "://me:SECRET@") for name in ("a.txt", "b.jsonl", "c"))
        commands = [
            ["encode", model, gone],
            ["encode", gone, a],
            ["encode", model, b],
            ["encode", model, a, b, "--on-error", "skip", "-o", "shards"],
            ["train", a, b, "--on-error", "skip", "--temperature", 2, "--vocab-size", 260, "-o", "trained.json"],
            ["train", a, "--share", f"{b}=1", "--vocab-size", 260, "-o", "trained.json"],
            ["evaluate", model, "--text", a, a + "2", "--reference", a, "--csv", "--report", "a.html"],
        ]
        printed = b""
        for command in commands:
            result = subprocess.run(
                [*CTOK, *map(str, command)],
                capture_output=True,
                cwd=tmp_path,
                env=os.environ | {"no_proxy": "127.0.0.1"},
            )
            assert url.encode() in result.stdout + result.stderr, command
            printed += result.stdout + result.stderr
        with pytest.raises(OSError, match="cannot be read") as caught:
            Reader(gone)
    stored = files_in(tmp_path) | files_in(tmp_path / "shards")
    assert result.stdout.count(b"/a.txt") == 2
    assert b"SECRET" not in b"".join([printed, str(caught.value).encode(), *stored.values()])
