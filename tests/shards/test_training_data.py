import json
import pickle
import sys
from collections import Counter
from random import Random

import numpy as np
import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from complex_tokenization.shards.rows import best_fit
from tests.chats.samples import turns
from tests.support import corpus, lines_of

TOKENIZER = Tokenizer(eos_token="<end>")
TEMPLATE = "{% for m in messages %}{{ m.content }}<end>{% endfor %}"


def texts_in(folder, lines, tokenizer=TOKENIZER, **options):
    folder.with_suffix(".txt").write_text("\n".join(lines), encoding="utf-8")
    tokenizer.encode_to_shards(lines_of(folder.with_suffix(".txt")), folder, **options)
    return folder


@pytest.fixture
def chats(tmp_path):
    records = [{"messages": turns("q" * (number % 7 + 1), "a" * (number % 11 + 1))} for number in range(40)]
    (tmp_path / "chats.json").write_text(json.dumps(records))
    TOKENIZER.encode_to_shards(Reader(tmp_path / "chats.json"), tmp_path / "chats", chat=True, chat_template=TEMPLATE)
    return Shards(tmp_path / "chats")


def documents_of(row):
    cuts = np.flatnonzero(row["position_ids"] == 0)[1:]
    return zip(np.split(row["input_ids"], cuts), np.split(row["labels"], cuts), strict=True)


@pytest.mark.parametrize("seed", range(40))
def test_best_fit_fills_rows_as_placing_one_document_at_a_time_does(seed):
    random = Random(seed)
    capacity = random.randint(2, 60)
    lengths = sorted((random.randint(1, capacity) for _ in range(random.randint(0, 200))), reverse=True)
    fills = []
    for length in lengths:
        fullest = max((fill for fill in fills if fill + length <= capacity), default=None)
        fills.append(length + (0 if fullest is None else fills.pop(fills.index(fullest))))
    assert sorted(np.bincount(best_fit(np.array(lengths, np.int64), capacity), lengths)) == sorted(fills)


@pytest.mark.parametrize("layout", ["npy", "megatron"])
def test_packing_keeps_every_token_and_splits_only_long_documents(tmp_path, layout):
    lines = [chr(33 + number) * (number * 7 % 50) for number in range(90)]
    shards = Shards(texts_in(tmp_path / "a", lines, layout=layout, shard_size=500))
    rows = list(pickle.loads(pickle.dumps(shards.packed(16))))
    assert {len(column) for row in rows for column in row.values()} == {16}
    expected = Counter(tuple(ids[start : start + 16]) for ids in shards for start in range(0, len(ids), 16))
    found = Counter()
    for ids, labels in (each for row in rows for each in documents_of(row)):
        is_padding = (ids == 256).all()
        assert labels.tolist() == ([-100] * len(ids) if is_padding else [-100, *ids[1:]])
        found[tuple(ids)] += not is_padding
    assert +found == expected - Counter({(256,): 99})


def test_real_lengths_leave_under_a_hundredth_for_padding(tmp_path):
    packed = Shards(texts_in(tmp_path / "a", corpus("hi"))).packed(2048)
    assert packed.padding < 0.01
    assert sum((row["input_ids"] != 256).sum() for row in packed) == len("".join(corpus("hi")).encode())


def test_a_long_conversation_is_never_cut_in_silence(chats):
    too_long = sum(len(ids) > 12 for ids in chats)
    with pytest.raises(ValueError, match=f"{too_long} of 40 conversations have over 12 tokens"):
        chats.packed(12)
    for choice, limit in (("skip", 12), ("split", 99)):
        rows = list(chats.packed(12, long_conversations=choice))
        assert sum(np.isin(row["input_ids"], list(b"qa")).sum() for row in rows) == sum(
            len(d) - 2 for d in chats if len(d) <= limit
        )
        assert {int(each) for row in rows for each in row["labels"]} == {-100, ord("a"), 256}


def test_a_split_is_seeded_and_by_document(tmp_path):
    shards = Shards([texts_in(tmp_path / name, [f"{name}{n}" for n in range(200)], shard_size=300) for name in "ab"])
    train, validation = ([TOKENIZER.decode(ids) for ids in side] for side in shards.split(0.1))
    assert len(validation) == 40
    assert sorted(train + validation) == sorted(map(TOKENIZER.decode, shards))
    again = pickle.loads(pickle.dumps(shards.split(0.1, seed=0)[1]))
    assert list(map(TOKENIZER.decode, again)) == validation != list(map(TOKENIZER.decode, shards.split(0.1, seed=1)[1]))
    assert "".join(map(TOKENIZER.decode, again.windows(1))) == "".join(validation)
    assert set(map(TOKENIZER.decode, shards.split(0.1)[0].split(0.5)[1])) < set(train)
    assert again.mask(0).all()
    for share in (0, 1, float("nan")):
        with pytest.raises(ValueError, match="between 0 and 1"):
            shards.split(share)


def test_a_mixture_has_its_shares_of_tokens_and_no_repeat_leaks_into_validation(tmp_path):
    large = texts_in(tmp_path / "a", [f"a{number:020}" for number in range(600)])
    small = texts_in(tmp_path / "b", [f"b{number}" for number in range(300)])
    mixture = Shards({large: 0.6, small: 0.4})
    train, validation = mixture.split(0.1)
    for shards in (mixture, pickle.loads(pickle.dumps(train))):
        tenth = [shards[number] for number in range(len(shards) // 10)]
        for documents, error in ((list(shards), 0.001), (tenth, 0.03)):
            share = sum(len(ids) for ids in documents if ids[0] == ord("b")) / sum(map(len, documents))
            assert share == pytest.approx(0.4, abs=error)
    texts = [list(map(TOKENIZER.decode, each)) for each in (train, validation)]
    assert (len(set(texts[0])), len(texts[1]), len({*texts[0], *texts[1]})) == (810, 90, 900)


def test_folders_that_cannot_be_mixed_are_refused(tmp_path):
    first = texts_in(tmp_path / "a", ["a"])
    with pytest.raises(ValueError, match="different vocabularies"):
        Shards([first, texts_in(tmp_path / "b", ["b"], Tokenizer(eos_token="</s>"))])
    with pytest.raises(ValueError, match="named twice"):
        Shards([first, str(first)])
    with pytest.raises(ValueError, match="over 0"):
        Shards({first: 0})
    with pytest.raises(ValueError, match="a smaller one"):
        len(Shards({first: 1, texts_in(tmp_path / "c", ["c"]): 1e-12}))


def tiny_model():
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("torch").manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=257, initializer_range=0.5, **sizes))


def loss_apart(model, shards):
    torch = pytest.importorskip("torch")
    nats = count = 0
    for number, ids in enumerate(shards):
        ids, mask = torch.tensor(ids.astype(np.int64)), torch.tensor(shards.mask(number)[1:])
        nats += torch.nn.functional.cross_entropy(model(ids[None]).logits[0, :-1][mask], ids[1:][mask], reduction="sum")
        count += mask.sum()
    return (nats / count).item()


def auto_tokenizer(folder):
    TOKENIZER.save_pretrained(folder / "model")
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained(folder / "model", pad_token="<end>")


def sft_trainer(model, rows, folder, monkeypatch, **options):
    trl = pytest.importorskip("trl")
    monkeypatch.setattr(pytest.importorskip("datasets").config, "HF_DATASETS_CACHE", folder)
    arguments = trl.SFTConfig(folder, bf16=False, **one_step_over(rows), **options)
    return trl.SFTTrainer(
        model, arguments, train_dataset=rows, eval_dataset=rows, processing_class=auto_tokenizer(folder)
    )


def one_step_over(rows):
    sizes = dict.fromkeys(["per_device_train_batch_size", "per_device_eval_batch_size"], len(rows))
    return {"max_steps": 1, "use_cpu": True, "save_strategy": "no", **sizes}


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded", "ignore:This DataLoader will create")
@pytest.mark.parametrize("has_trl", [False, True])
@pytest.mark.parametrize(("has_tokenizer", "workers"), [(False, 0), (True, 0), (True, 1)])
def test_a_trainers_loss_on_packed_rows_is_that_on_the_documents_apart(
    chats, tmp_path, monkeypatch, has_trl, has_tokenizer, workers
):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("trl")
    if not has_trl:
        monkeypatch.delitem(sys.modules, "trl")
    model = tiny_model()
    expected = pytest.approx(loss_apart(model, chats), rel=1e-5)
    rows = pickle.loads(pickle.dumps(chats.packed(64)))
    arguments = transformers.TrainingArguments(tmp_path, dataloader_num_workers=workers, **one_step_over(rows))
    tokenizer = auto_tokenizer(tmp_path) if has_tokenizer else None
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows, processing_class=tokenizer)
    assert trainer.evaluate()["eval_loss"] == expected
    assert trainer.train().training_loss == expected


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_length": None},
        {"max_length": None, "shuffle_dataset": True},
        {"max_length": None, "remove_unused_columns": False},
    ],
    ids=str,
)
def test_trls_loss_on_packed_rows_is_that_on_the_documents_apart(chats, tmp_path, monkeypatch, options):
    model = tiny_model()
    expected = pytest.approx(loss_apart(model, chats), rel=1e-5)
    trainer = sft_trainer(model, chats.packed(64), tmp_path, monkeypatch, **options)
    assert trainer.evaluate()["eval_loss"] == expected
    assert trainer.train().training_loss == expected


@pytest.mark.parametrize(
    ("options", "remedy"), [({"max_length": 63}, "max_length=None"), ({"packing": True}, "packing=False")]
)
def test_trl_may_neither_cut_packed_rows_nor_pack_them_again(chats, tmp_path, monkeypatch, options, remedy):
    with pytest.raises(ValueError, match=remedy):
        sft_trainer(tiny_model(), chats.packed(64), tmp_path, monkeypatch, **options)


def test_a_loop_of_ones_own_gets_plain_batches(chats):
    model = tiny_model()
    rows = chats.packed(64)
    [batch] = pytest.importorskip("torch").utils.data.DataLoader(rows, len(rows))
    assert list(batch.keys()) == ["input_ids", "labels", "position_ids"]
    assert model(**batch, use_cache=False).loss.item() == pytest.approx(loss_apart(model, chats), rel=1e-5)


def test_a_trainer_takes_windows(chats, tmp_path):
    transformers = pytest.importorskip("transformers")
    windows = chats.windows(32)
    assert set(windows[0].labels) == {-100, ord("a"), 256}
    arguments = transformers.TrainingArguments(tmp_path, max_steps=2, use_cpu=True, save_strategy="no")
    assert transformers.Trainer(tiny_model(), arguments, train_dataset=windows).train().training_loss > 1
