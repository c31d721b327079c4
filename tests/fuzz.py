"""Fuzzing what the package parses. Usage: python -m tests.fuzz TARGET SECONDS"""

import base64
import csv
import gzip
import io
import json
import shutil
import sys
import tempfile
import time
import traceback
import unicodedata
import warnings
import zlib
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path
from random import Random

import tests.sanitized  # noqa: F401  (It must come before the package.)
from complex_tokenization import BoundlessBPETokenizer, Corpus, Mixture, Reader, Shards, Tokenizer
from complex_tokenization.adaptation import adapt
from complex_tokenization.base import _native
from complex_tokenization.evaluation import audit
from complex_tokenization.interop.rank_file import to_rank_file
from complex_tokenization.interop.tokenizer_json.writing import to_tokenizer_json
from complex_tokenization.scripts import Han
from complex_tokenization.text.patterns import CATALOGUE
from complex_tokenization.text.splitters import Pretokenizer, RegexPattern
from complex_tokenization.text.unicode_forms import native_nfc
from tests.support import SMALL_IDS, STORED, files_in, on_engine, sample_lines

MODEL_FOLDERS = ("models", "version2", "version3", "version3/characters")
STORED_MODELS = sorted(path for folder in MODEL_FOLDERS for path in STORED.glob(f"{folder}/*.json"))
TEXT = "The children 12 שָׁלוֹם 森林 한글\n  a<s>\U00040001"
ODD_VALUES = [None, True, -1, 0, 1, 255, 256, 300, 2**31, 2**70, 0.5, "", "a", "\\xff", "(", "<s>", [], [0], [0, 0], {}]
ODD_VALUES += [
    "rank",
    "fewest",
    "unigram",
    "replay",
    "characters",
    "nfc",
    "none",
    ["a", "b"],
    {"type": "x"},
    "⿰木",
    "\ud800",
]


@contextmanager
def may_refuse():
    """Only a ValueError is a clear refusal."""
    with warnings.catch_warnings(action="ignore"):
        try:
            yield
        except UnicodeError:
            raise
        except ValueError:
            pass


def mutated(random, data):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 8])):
        at, size, source = (
            random.randrange(len(data) + 1),
            random.choice([1, 1, 2, 8, 40]),
            random.randrange(len(data) + 1),
        )
        new = random.choice([b"", random.randbytes(size), data[source : source + size], b"\0" * size, b"\xff" * size])
        data[at : at + random.choice([0, len(new), len(new), size])] = new
    return bytes(data)


def mutated_json(random, data):
    if random.random() < 0.1:
        return mutated(random, data)
    root = json.loads(data)
    for _ in range(random.choice([1, 1, 2, 3])):
        parent = root
        while parent:
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            key = random.choice(keys)
            if isinstance(parent[key], dict | list) and parent[key] and random.random() < 0.85:
                parent = parent[key]
                continue
            if random.random() < 0.15:
                del parent[key]
            else:
                parent[key] = json.loads(
                    json.dumps(random.choice([random.choice(ODD_VALUES), parent[random.choice(keys)]]))
                )
            break
    return json.dumps(root).encode()


def exercise(random, tokenizer, folder):
    """A model that loads must be lossless if it says so, and must not fail but with a clear error."""
    with may_refuse():
        decoded = tokenizer.decode(tokenizer.encode_with_offsets(TEXT, allowed_special="all")[0])
        model = tokenizer.model
        may_differ = not model.is_lossless or model.settings.normalizer or model.vocabulary.matching
        assert decoded == TEXT or may_differ, decoded
    with may_refuse():
        tokenizer.decode(random.choices(range(tokenizer.vocab_size + 1), k=20))
        tokenizer.encode(TEXT, dropout=0.3, seed=0)
    with may_refuse():
        to_tokenizer_json(tokenizer.truncated(tokenizer.vocab_size - 3).model)
    with may_refuse():
        tokenizer.refined([TEXT], tokenizer.vocab_size - 3, rule="fewest").encode(TEXT)
    with may_refuse():
        tokenizer.train([TEXT], vocab_size=tokenizer.vocab_size + 5)
    with may_refuse():
        audit(tokenizer, [TEXT])
        list(map(str, tokenizer.explain(TEXT)))
    with may_refuse():
        tokenizer.pruned([TEXT], tokenizer.vocab_size - 3).add_tokens([" zqzq"])
    tokenizer.export_obstacles()
    tokenizer.save(folder / "again")
    Tokenizer.load(folder / "again")


def scanners(random, folder):
    pool = [
        *"aAsStTlL019'  \t\r\n/.!\0\x1c",
        "re",
        "ll",
        *(chr(random.randrange(limit)) for limit in (128, 0x800, 0xD800)),
    ]
    pool += [chr(random.randrange(0xE000, 0x20000)), *"ſ\u0301\u200d\u094d\u0915\U0001f1e6\U0001f469\u1112\u1161\u0600"]
    alphabet = random.sample(pool, random.randint(1, 12))
    text = "".join(
        random.choices(alphabet, [random.random() ** 3 for _ in alphabet], k=random.choice([2, 63, 65, 400]))
    )
    for name, oracle in oracles().items():
        chain = [entry.native for entry in CATALOGUE[name].chain]
        pair = (_native.Splitter(chain, vectorised).split(text) for vectorised in (True, False))
        assert next(pair) == next(pair) == oracle.split(text), (name, text)
    assert "".join(_native.split_clusters(text)) == text
    assert native_nfc().normalize(text) == unicodedata.normalize("NFC", text)
    data = mutated(random, text.encode())
    assert _native.is_utf8(data) == (data.decode(errors="ignore").encode() == data)
    (path := folder / random.choice(["a.txt", "a.jsonl"])).write_bytes(
        mutated(random, json.dumps({"text": text}).encode()) + data
    )
    with may_refuse():
        reader = Reader(path, on_error="skip", encoding=random.choice(["utf-8", "utf-8", "utf-16", "cp1252"]))
        assert Tokenizer().count(reader).total_bytes == len("".join(reader).encode())


@cache
def oracles():
    chains = {name: entry.chain for name, entry in CATALOGUE.items()}
    return {name: Pretokenizer(tuple(RegexPattern(each.regex, 0) for each in chain)) for name, chain in chains.items()}


def models(random, folder):
    (folder / "model").write_bytes(mutated_json(random, random.choice(STORED_MODELS).read_bytes()))
    tokenizer = None
    with may_refuse():
        tokenizer = Tokenizer.load(folder / "model")
    if tokenizer:
        exercise(random, tokenizer, folder)


def counts(random, folder):
    texts = ("a b a", "é林 a", "b")
    weighted = Mixture({texts[:2]: 1, texts[2:]: 3})
    BoundlessBPETokenizer().count(random.choice([texts, weighted])).save(path := folder / "a.counts")
    header, body = path.read_bytes()[:-4].split(b"\n", 1)
    if random.random() < 0.2:
        header = mutated_json(random, header)
    elif random.random() < 0.3:
        body = mutated(random, body)
    else:
        at = random.randrange(len(body))
        body = body[:at] + bytes([random.choice([0, 1, 2, 3, 4, 64, 0x80, 0xFF])]) + body[at + 1 :]
    data = header + b"\n" + body
    path.write_bytes(data + zlib.crc32(data).to_bytes(4, "little"))  # Or the checksum would stop nearly all.
    with may_refuse():
        corpus = (Corpus.load(path) * 2).without_rare_words(random.choice([1, 3]))
        tokenizer = Tokenizer(random.choice(["characters", "utf8_clusters"]), connected=random.random() < 0.5)
        tokenizer.train(corpus, 20)
        tokenizer.refined(corpus, tokenizer.vocab_size - 1)


def tables(random, folder):
    symbols = [
        *"木林森女子好⿰⿱⿲⿾〾㇯",
        *random.sample([*"^$()[]{}*\t\x85\u2028？①&", "\U000e0100", "\u0301", "\r"], 2),
    ]
    lines = (
        f"U+0\t{random.choice(symbols)}\t{''.join(random.choices(symbols, k=random.choice([2, 3, 3, 5])))}\n"
        for _ in range(40)
    )
    data = SMALL_IDS.read_bytes() + "".join(lines).encode()
    (folder / "ids").write_bytes(mutated(random, data) if random.random() < 0.3 else data)
    han = None
    with may_refuse():
        han = Han(
            folder / "ids", depth=random.choice([1, 2, None]), shape=random.choice(["tree", "sequence"]), region="J"
        )
    if han:
        text = "".join(random.choices([*symbols, *han.spellings], k=30))
        Tokenizer(scripts=[han]).save(folder / "model")
        tokenizer = Tokenizer.load(folder / "model")
        assert tokenizer.decode(tokenizer.encode(text)) == text


def importers(random, folder):
    model, tokenizer = Tokenizer.load(STORED / "models" / "imported.json").model, None
    marked = Tokenizer.load(STORED / "version2" / "sentencepiece.json").model
    with may_refuse():
        if random.random() < 0.6:
            (folder / "t.json").write_bytes(mutated_json(random, to_tokenizer_json(random.choice([model, marked]))))
            tokenizer = Tokenizer.from_huggingface(folder / "t.json")
        else:
            (folder / "ranks").write_bytes(mutated(random, to_rank_file(model.vocabulary.ids)))
            tokenizer = Tokenizer.from_tiktoken(folder / "ranks", pretokenizer="gpt4")
    if tokenizer:
        exercise(random, tokenizer, folder)


@cache
def foreign_files():
    """A small file of each kind, written by its own library or by our export."""
    import sentencepiece

    written = io.BytesIO()
    options = {"model_type": "bpe", "vocab_size": 700, "byte_fallback": True, "remove_extra_whitespaces": False}
    options |= {"normalization_rule_name": "identity", "character_coverage": 0.98, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(sample_lines()), model_writer=written, **options)
    ours = Tokenizer("utf8", pretokenizer="qwen35", special_tokens=["<s>"])
    ours.train([TEXT], 20)
    ranks = enumerate(ours.model.vocabulary.ids)
    tekken = {
        "config": {"pattern": CATALOGUE["tekken"].regex, "default_vocab_size": 300, "default_num_special_tokens": 24},
        "vocab": [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for rank, token in ranks],
    }
    tekken["config"] |= {"version": "v3", "num_vocab_tokens": 276}
    files = {"tokenizer.model": written.getvalue(), "tekken.json": json.dumps(tekken).encode()}
    with tempfile.TemporaryDirectory() as scratch:
        ours.save_gguf(Path(scratch, "a.gguf"), bos_token="<s>", eos_token="<s>")
        ours.save_pretrained(scratch, bos_token="<s>", add_bos_token=True, chat_template="{{ bos_token }}")
        files |= files_in(Path(scratch))
    files["unigram.json"] = to_tokenizer_json(ours.refined([TEXT], 270, rule="unigram").model)
    return files


def damaged(random, name, data):
    return mutated_json(random, data) if name.endswith(".json") else mutated(random, data)


def open_models(random, folder):
    files = foreign_files()
    name = random.choice(["tokenizer.model", "tekken.json", "a.gguf", "unigram.json", "tokenizer_config.json"])
    source = folder / name.replace(".", "_")
    source.mkdir(exist_ok=True)
    (source / name).write_bytes(damaged(random, name, files[name]))
    if name == "tokenizer_config.json":
        (source / "tokenizer.json").write_bytes(files["tokenizer.json"])
    tokenizer = None
    with may_refuse():
        tokenizer = Tokenizer.from_pretrained(source if name == "tokenizer_config.json" else source / name)
    if tokenizer:
        exercise(random, tokenizer, folder)


@cache
def lossy_files():
    """A Unigram model with a small character map, as each library stores it, and a WordPiece model."""
    import sentencepiece
    from tokenizers import Tokenizer as Theirs
    from tokenizers import decoders, models, normalizers, pre_tokenizers

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "rules").write_text("FB01\t66 69\n54\t74\n54 68\t3B8\nA\t20\n5B8\t\nD55C AE00\t6797\n")
        options = {
            "vocab_size": 450,
            "hard_vocab_limit": False,
            "normalization_rule_tsv": f"{scratch}/rules",
            "character_coverage": 0.98,
        }
        written = io.BytesIO()
        trainer = sentencepiece.SentencePieceTrainer
        trainer.train(sentence_iterator=iter(sample_lines()), model_writer=written, minloglevel=2, **options)
    proto = import_module("sentencepiece.sentencepiece_model_pb2").ModelProto.FromString(written.getvalue())
    unigram = Theirs(models.Unigram([(each.piece, each.score) for each in proto.pieces], 0))
    unigram.normalizer = normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap)
    unigram.pre_tokenizer, unigram.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    unigram.add_special_tokens(["<unk>", "<s>"])
    names = ["[UNK]", "the", "child", "##ren", "1", "##2", "a", "<", "林"]
    bert = Theirs(models.WordPiece({name: token_id for token_id, name in enumerate(names)}, unk_token="[UNK]"))
    bert.pre_tokenizer, bert.decoder = pre_tokenizers.BertPreTokenizer(), decoders.WordPiece()
    bert.normalizer = normalizers.BertNormalizer()
    bert.add_special_tokens(["[UNK]"])
    return proto.normalizer_spec.precompiled_charsmap, written.getvalue(), unigram.to_str(), bert.to_str()


def character_maps(random, folder):
    """A map is a trie of offsets, which the core follows."""
    character_map, proto, unigram, bert = lossy_files()
    changed = bytearray(character_map)
    for _ in range(random.choice([1, 2, 30])):
        changed[random.randrange(len(changed))] ^= 1 << random.randrange(8)
    in_json = (base64.b64encode(each).decode() for each in (character_map, mutated(random, changed)))
    name, data = random.choice(
        [
            ("a.model", proto.replace(character_map, changed)),
            ("a.json", unigram.replace(*in_json).encode()),
            ("a.json", mutated_json(random, random.choice([unigram, bert]).encode())),
        ]
    )
    (folder / name).write_bytes(data)
    tokenizer = None
    with may_refuse():
        tokenizer = Tokenizer.from_pretrained(folder / name)
    if tokenizer:
        text = TEXT + "ﬁ" + "".join(chr(random.randrange(0x3000)) for _ in range(200))
        with may_refuse():
            assert tokenizer.encode(text) == on_engine(tokenizer, "reference").encode(text)
        exercise(random, tokenizer, folder)


def chats(random, folder):
    turns = [{"role": "user", "content": TEXT}, {"role": "assistant", "content": "a", "tool_calls": [{"name": "f"}]}]
    (folder / "a.jsonl").write_bytes(mutated_json(random, json.dumps({"messages": turns, "tools": [{}]}).encode()))
    template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ m.tool_calls }}<s>{% endfor %}"
    with may_refuse():
        options = {"chat": True, "chat_template": template, "force": True}
        Tokenizer(eos_token="<s>").encode_to_shards(Reader(folder / "a.jsonl"), folder / "chats", **options)
        opened = Shards(folder / "chats")
        assert all(opened.mask(index).any() for index in range(len(opened)))


def checkpoints(random, folder):
    import numpy as np
    from safetensors.numpy import save

    rows = np.ones((277, 4), np.float16)
    weights = save({"model.embed_tokens.weight": rows, "lm_head.weight": rows, "lm_head.bias": rows[:, 0].copy()})
    fields = {"model_type": "phi", "architectures": ["PhiForCausalLM"], "vocab_size": 277, "eos_token_id": [256]}
    fields |= {"hidden_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1}
    files = {name: foreign_files()[name] for name in ("tokenizer.json", "tokenizer_config.json")}
    files |= {"model.safetensors": weights, "config.json": json.dumps(fields).encode()}
    name = random.choice(["config.json", "model.safetensors", "header"])
    if name == "header":
        end = 8 + int.from_bytes(weights[:8], "little")
        header = mutated_json(random, weights[8:end])
        files["model.safetensors"] = len(header).to_bytes(8, "little") + header + weights[end:]
    else:
        files[name] = damaged(random, name, files[name])
    for name, data in files.items():
        (folder / name).write_bytes(data)
    shutil.rmtree(folder / "out", ignore_errors=True)
    with may_refuse():
        adapt(folder, ["नमस्ते"] * 2, folder / "out", add=3)


def records(random, folder):
    """Tables and JSON, whose text the core takes without Python's strings, and shards."""
    import pyarrow.feather
    import pyarrow.parquet

    texts = [TEXT, "", 'a,"b"\\'] * 2
    path = folder / random.choice(["a.csv", "a.json", "a.jsonl.gz", "a.parquet", "a.arrow"])
    if path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    elif path.suffix == ".json":
        path.write_text(json.dumps([{"text": text} for text in texts]))
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(mutated(random, json.dumps({"text": TEXT}).encode())))
    elif path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.table({"text": texts}), path, compression="none")
    else:
        pyarrow.feather.write_feather(pyarrow.table({"text": texts}), path, compression="uncompressed")
    if path.suffix != ".gz" or random.random() < 0.3:
        path.write_bytes(mutated(random, path.read_bytes()))
    with may_refuse():
        reader = Reader(path, on_error=random.choice(["skip", "raise"]))
        assert bytes(Tokenizer().encode_to_numpy(reader)[0].tolist()) == "".join(reader).encode()


def shards(random, folder):
    newest = [STORED / "version3" / name for name in ("shards", "chats")]
    stored = random.choice([STORED / "shards", *sorted((STORED / "shards_of_version2").iterdir()), *newest])
    shutil.rmtree(folder / "shards", ignore_errors=True)
    path = random.choice(sorted(shutil.copytree(stored, folder / "shards").iterdir()))
    path.write_bytes(damaged(random, path.name, path.read_bytes()))
    with may_refuse(), suppress(FileNotFoundError):  # The manifest may name another file now.
        opened = Shards(folder / "shards")
        assert sum(map(len, opened)) >= 3 * len(list(opened.windows(3)))
        assert all(len(row["labels"]) == 16 for row in opened.packed(16, long_conversations="split"))


@cache
def decoders():
    native = Tokenizer.load(STORED / "models" / "scripts.json")
    return native, on_engine(native, "reference")


def decoding(random, folder):
    native, reference = decoders()
    ids = native.encode(TEXT, dropout=random.random(), seed=random.getrandbits(9))
    for _ in range(random.randint(0, 30)):
        at = random.randint(0, len(ids))
        pool = [0xFF, 0x80, 0xE1, random.randrange(native.vocab_size), *random.choices(ids or [0], k=4)]
        ids[at : at + random.randint(0, 2)] = random.choices(pool, k=random.randint(0, 3))
    stream = native.stream_decoder()
    assert native.decode_bytes(ids) == reference.decode_bytes(ids), ids
    assert "".join(map(stream.step, ids)) + stream.flush() == native.decode(ids), ids


_TARGETS = scanners, models, counts, tables, importers, open_models, checkpoints, records, shards, decoding
_TARGETS += character_maps, chats
TARGETS = {target.__name__: target for target in _TARGETS}

if __name__ == "__main__":
    name, seconds = sys.argv[1:]
    findings = 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in count():
            try:
                TARGETS[name](Random(seed), Path(scratch))
            except Exception as error:
                findings += 1
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(f"{name}, seed {seed}: {error!r:.200} in {place.name}", flush=True)
            if time.process_time() > float(seconds):
                break
    print(f"{name}: {seed + 1:,} inputs")
    sys.exit(1 if findings else 0)
