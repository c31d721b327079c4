"""Whole files in shards: their ends, those that span shards, and tiny shards."""

import gzip
import json

import numpy as np
import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from complex_tokenization.reading import files
from complex_tokenization.shards import reader as shards_reader
from complex_tokenization.shards.folder import ShardFolder
from complex_tokenization.shards.layouts import LAYOUTS
from tests.reading.samples import CODE, fill
from tests.support import SAMPLE, STORED, ctok, files_in, trained

TEXT = SAMPLE.read_text(encoding="utf-8")


def test_from_a_folder_to_shards_with_no_flags(tmp_path):
    documents = [TEXT, CODE, "a record\nof two lines", "another"]
    records = "".join(json.dumps({"text": text}) + "\n" for text in documents[2:])
    fill(tmp_path / "corpus", {"book.txt": TEXT, "code/a.py": CODE, "web.jsonl": records})
    ctok("train", "corpus", "-o", "model.json", "--vocab-size", 500, cwd=tmp_path)
    ctok("encode", "model.json", "corpus", "-o", "shards", cwd=tmp_path)
    tokenizer = Tokenizer.load(tmp_path / "model.json")
    stream = np.load(tmp_path / "shards" / "00000-0000.ids.npy")
    assert tokenizer.decode(stream) == "".join(f"{text}<|endoftext|>" for text in documents)
    assert (stream == tokenizer.token_to_id("<|endoftext|>")).sum() == len(documents)
    assert any("\n" in token and len(token) > 1 for token in tokenizer.get_vocab())
    assert ctok("decode", "model.json", "shards", cwd=tmp_path).stdout.decode().startswith(TEXT + CODE + "a record")


def test_a_model_without_an_end_token_is_refused_and_both_remedies_work(tmp_path):
    Tokenizer(special_tokens=["<s>"]).save(model := tmp_path / "model.json")
    message = ctok("encode", model, "-o", tmp_path / "shards", input=b"a", check=False).stderr
    assert b"--end-of-text" in message
    assert b"--no-end-of-text" in message
    assert not (tmp_path / "shards").exists()
    for name, options, ids in [("with", ["--end-of-text", "<s>"], [97, 256]), ("without", ["--no-end-of-text"], [97])]:
        ctok("encode", model, "-o", tmp_path / name, *options, input=b"a")
        assert Shards(tmp_path / name)[0].tolist() == ids
    assert b"cannot go with" in ctok("encode", model, "--end-of-text", "<s>", "--no-end-of-text", check=False).stderr


def test_the_end_token_is_not_doubled_where_it_stands_first(tmp_path):
    fill(tmp_path, {"a.txt": "a"})
    tokenizer = Tokenizer(eos_token="<end>")
    tokenizer.encode_to_shards(Reader(tmp_path / "a.txt"), tmp_path / "shards", start_of_text="<end>")
    assert Shards(tmp_path / "shards")[0].tolist() == [256, 97]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 200)
    fill(tmp_path / "corpus", {"a.txt": "a\n", "b.txt": TEXT, "c.txt": "", "e.txt": "e"})
    (tmp_path / "corpus" / "d.txt.gz").write_bytes(gzip.compress(TEXT.encode() * 2))
    return Reader(tmp_path / "corpus")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_long_file_goes_on_in_the_next_shard(layout, corpus, tmp_path, monkeypatch):
    tokenizer = trained(Tokenizer(special_tokens=["<s>"], eos_token="</s>"), [TEXT], 100)
    options = {"layout": layout, "start_of_text": "<s>", "shard_size": 900}
    manifest = tokenizer.encode_to_shards(corpus, tmp_path / "shards", **options)
    expected = [[256, *tokenizer.encode(text), 257] for text in corpus]
    shards = Shards(tmp_path / "shards")
    assert [ids.tolist() for ids in shards] == [shards[index].tolist() for index in range(len(shards))] == expected
    assert shards.windows(manifest["tokens"])[0].tolist() == [each for ids in expected for each in ids]
    assert manifest["documents"] == 5
    assert sum(shard.get("continues", False) for shard in manifest["shards"]) > 8
    assert max(shard["tokens"] for shard in manifest["shards"]) < 1500
    monkeypatch.setattr(files, "BLOCK_BYTES", 1 << 20)
    tokenizer.encode_to_shards(corpus, tmp_path / "other", threads=1, **options)
    assert files_in(tmp_path / "other") == files_in(tmp_path / "shards")
    tokenizer.save(model := tmp_path / "model.json")
    printed = ctok("decode", model, tmp_path / "shards", "--jsonl").stdout
    assert [json.loads(line)["text"] for line in printed.splitlines()] == list(corpus)


@pytest.mark.parametrize(
    "path", [STORED / "models/scripts.json", *STORED.glob("version2/[as]*.json")], ids=lambda path: path.stem
)
def test_a_long_document_is_decoded_bit_by_bit(path, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(shards_reader, "_IDS_AT_ONCE", 3)
    tokenizer = Tokenizer.load(path)
    tokenizer.encode_to_shards(corpus, tmp_path / "shards", end_of_text=False, shard_size=900)
    decoded = shards_reader.decoded_shards(tmp_path / "shards", tokenizer.codec, skip_special=False)
    assert "".join(text + "|" * is_last for text, is_last in decoded) == "|".join(corpus) + "|"


def test_dask_workers_share_one_file(corpus, tmp_path, dask_client):
    (tmp_path / "long.txt").write_text(TEXT * 500, encoding="utf-8")
    tokenizer = Tokenizer(eos_token="</s>")
    tokenizer.encode_to_shards(corpus, tmp_path / "here", layout="llmc", shard_size=900)
    tokenizer.encode_to_shards(corpus, tmp_path / "there", layout="llmc", shard_size=900, client=dask_client)
    for counter in (tokenizer, Tokenizer(connected=True)):
        counter.count(Reader(tmp_path / "long.txt"), client=dask_client).save(tmp_path / "there.counts")
        counter.count([TEXT * 500]).save(tmp_path / "here.counts")
        assert (tmp_path / "there.counts").read_bytes() == (tmp_path / "here.counts").read_bytes()
    assert files_in(tmp_path / "there") == files_in(tmp_path / "here")


LINE = "some words in a row\n"
UNEVEN = {
    "just over": {"a.txt": LINE * 51, "b.txt": LINE * 51},
    "small ones between": {"a.txt": "a", "b.txt": LINE * 50, "c.txt": "c", "d.txt": LINE * 50, "e.txt": "e"},
    "just over in tokens": {"a.gz": LINE * 63},
    "few tokens for the bytes": {"a.jsonl": json.dumps({"text": "a", "image": "x" * 970}), "b.txt": LINE * 50},
}


@pytest.mark.parametrize("layout", ["llmc", "megatron", "datatrove"])
@pytest.mark.parametrize("case", UNEVEN)
def test_no_shard_is_tiny_and_each_is_made_again(case, layout, tmp_path, monkeypatch):
    for name, text in UNEVEN[case].items():
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    reader = Reader(tmp_path)
    folder = tmp_path / "shards"

    def run():
        return Tokenizer(eos_token="</s>").encode_to_shards(reader, folder, layout=layout, shard_size=1000)

    with monkeypatch.context() as patch:  # As if it were killed just before its end.
        patch.setattr(ShardFolder, "finish", lambda *arguments: None)
        run()
    shards = run()["shards"]
    assert min(shard["tokens"] for shard in shards) >= 250
    assert [ids.tolist() for ids in Shards(folder)] == [[*text.encode(), 256] for text in reader]
    whole = files_in(folder)
    suffixes = LAYOUTS[layout].suffixes
    assert sorted(name for name in whole if name.endswith(suffixes[0])) == [
        each["name"] + suffixes[0] for each in shards
    ]
    for shard in shards:
        (folder / (shard["name"] + suffixes[0])).unlink()
        run()
        assert files_in(folder) == whole
