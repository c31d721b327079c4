"""What each part of fitting gives, on Hebrew. Rates are to be chosen by the development text alone."""

from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch

from complex_tokenization import Tokenizer
from complex_tokenization.adaptation import adapt, row_training
from complex_tokenization.adaptation.frozen_model import FrozenModel
from complex_tokenization.adaptation.new_rows import broken_ids_of, features_of_rows
from complex_tokenization.adaptation.row_training import RATE, trained_changes
from complex_tokenization.adaptation.running import own_texts
from complex_tokenization.adaptation.summary import SplitText, sample_of
from complex_tokenization.adaptation.windows import Window, sampled_passages, windows_of
from complex_tokenization.embeddings.features import table_of

from .adaptation import ADDED, SOURCE, START_ID, parallel
from .data import documents, path_of
from .fitting import bits, loaded
from .harness import Race, header, row

FIT = 20_000
CONTROLS = {  # The rate, and the seed.
    "composed": [(RATE, 0), (0.22, 0)],
    "seeds": [(RATE, 1), (RATE, 2)],
    "plain": [(0.03, 0), (0.06, 0), (0.12, 0)],
    "shuffled": [(RATE, 0)],
    "untaught": [(RATE, 0)],
    "original": [(0.05, 0)],
}


def windows(tokenizer: Tokenizer, texts: list[str], is_kept: bool = False) -> list[Window]:
    encoded = tokenizer.encode_batch(texts, allowed_special="all")
    return list(windows_of(tokenizer, (Window(np.array(ids, np.int64), 1, is_kept) for ids in encoded), 128))


def ids_in(tokenizer: Tokenizer, corpus: str) -> set[int]:
    return set(tokenizer.encode_to_numpy(list(documents(corpus)))[0].tolist())


def run(race: Race) -> None:
    """Name a control with --corpus to run it alone."""
    text = SplitText([path_of("he").read_text(encoding="utf-8")])
    original, old = loaded(SOURCE)
    with TemporaryDirectory() as folder:
        adapt(SOURCE, [path_of("he").read_text(encoding="utf-8")], folder, add=ADDED)
        adapted, new = loaded(folder)
    passages = [passage for passage, _ in sampled_passages(text, 10**9, old, None, np.random.default_rng(0))]
    judged = sample_of(lambda: text.held_out)[::2], parallel("he")[::40], parallel("en")[::60]
    torch.manual_seed(0)
    kept = own_texts(original, old, 2048)
    # The original tokenizer gets every old row that only the Hebrew corpus uses, even bytes that other scripts share.
    hebrew_ids = [each for each in sorted(ids_in(old, "he") - ids_in(old, "en")) if not old.decode([each]).isascii()]
    letter_ids = [each for each in hebrew_ids if old.decode([each]).strip()[:1] in "אבגדהוזחטיךכלםמןנסעףפץצקרשת"]
    header("control", "rate", "seed", "development", "parallel lines", "English")
    for name in race.corpora("unfitted", *CONTROLS):
        if name == "unfitted":
            row("the original model", "", "", *(f"{bits(original, old, texts):.3f}" for texts in judged))
            row(name, "", "", *(f"{bits(adapted, new, texts):.3f}" for texts in judged))
        for rate, seed in CONTROLS.get(name, ()):
            model, tokenizer = (original, old) if name == "original" else (adapted, new)
            ids = hebrew_ids if name == "original" else [*letter_ids, *range(old.vocab_size, new.vocab_size)]
            random = np.random.default_rng(seed)
            torch.manual_seed(seed)
            features = features_of_rows(
                tokenizer, np.random.default_rng(0).permutation(ids) if name == "shuffled" else ids
            )
            if name == "plain":
                features = table_of([()] * len(ids))
            texts = windows(tokenizer, passages), windows(tokenizer, kept, is_kept=True)
            share = 0.0 if name == "untaught" else row_training.TEACHER_SHARE
            with patch.object(row_training, "TEACHER_SHARE", share):
                frozen = FrozenModel(model, ids, START_ID)
                changes = trained_changes(frozen, features, *texts, FIT, random, False, broken_ids_of(tokenizer), rate)
            rows = model.lm_head.weight[ids].clone()
            model.lm_head.weight[ids] = (rows + torch.from_numpy(changes.output)).bfloat16().float()
            row(name, rate, seed, *(f"{bits(model, tokenizer, texts):.3f}" for texts in judged))
            model.lm_head.weight[ids] = rows
