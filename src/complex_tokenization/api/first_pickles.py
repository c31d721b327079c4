"""Stand-ins for the classes in pickles of the first release. The package's root imports this when one is asked for."""

from typing import Any, NamedTuple

import msgspec

from ..corpus.corpus import Corpus, Counts
from ..models import CountSettings, Model, Roles, SecondPhase, Settings, Vocabulary
from ..rules import Fewest, Rank, Replay
from ..scripts import Hangul, SignWriting
from ..scripts.protocol import RegisteredScript
from ..text import HuggingFacePreTokenizer, NamedPattern, Pretokenizer, RegexPattern, normalizer_of
from ..training.learner import Learner, Run
from .tokenizer import Tokenizer
from .variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer


class _Old:
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.fields = state


class _OldSplitter(_Old):
    def upgraded(self) -> NamedPattern | RegexPattern | HuggingFacePreTokenizer:
        old = self.fields
        if "config" in old:
            return HuggingFacePreTokenizer(old["config"])
        return RegexPattern(old["pattern"], old["flags"]) if "flags" in old else NamedPattern(old["name"])


class _OldPretokenizer(_Old):
    def upgraded(self) -> Pretokenizer:
        return Pretokenizer(tuple(splitter.upgraded() for splitter in self.fields["splitters"]))


class _OldSettings(_Old):
    def upgraded(self) -> Settings:
        old = self.fields
        second_phase = old["second_phase"] and SecondPhase(**old["second_phase"].fields)
        changes = {"pretokenizer": old["pretokenizer"].upgraded(), "normalizer": normalizer_of(old["normalizer"])}
        return Settings(**{**old, **changes, "second_phase": second_phase})


class _OldModel(_Old):
    def upgraded(self) -> Model:
        old = self.fields
        special_ids = old["special_tokens"]
        added_ids = [special_ids[text] for text in old["added_tokens"]]
        vocabulary = Vocabulary.of(old["tokens"], special_ids.values(), added_ids)
        rules = {"replay": Replay(old["merges"]), "rank": Rank(old["merges"], old["ignore_merges"]), "fewest": Fewest()}
        unchanged = {name: old[name] for name in ("alphabet", "trained", "parent_ids")}
        roles = msgspec.convert(old["transformers"], Roles)
        return Model(old["settings"].upgraded(), vocabulary, rules[old["rule"]], roles=roles, **unchanged)


class _OldSteps(NamedTuple):
    merges: Any
    new_tokens: Any
    frequencies: Any
    total_tokens: Any


class _OldBatch(NamedTuple):
    steps: _OldSteps
    merges_before: int
    settings: Any
    first_tokens: int
    total_bytes: int

    def upgraded(self) -> Run:
        steps = self.steps
        return Run(self.merges_before, self.first_tokens, self.total_bytes, steps.frequencies, steps.total_tokens)


class _OldLearner(_Old):
    def upgraded(self) -> Learner:
        model, _ = self.fields["_caught_up"]
        return Learner(model.upgraded(), [batch.upgraded() for batch in self.fields["_batches"]])


class _OldCorpus:
    @staticmethod
    def _of(recipe: _Old, arrays: Any) -> Corpus:
        old = recipe.fields
        splits = {split.upgraded(): keeps_documents for split, keeps_documents in old["splits"].items()}
        settings = CountSettings(splits, old["special_tokens"], normalizer_of(old["normalizer"]))
        return Corpus(Counts.of_arrays(settings, arrays))


_MOVED = (Tokenizer, BPETokenizer, BNETokenizer, BoundlessBPETokenizer, SuperBPETokenizer)

STAND_INS: dict[str, type] = {cls.__name__: cls for cls in (*_MOVED, Hangul, SignWriting, RegisteredScript)}
STAND_INS |= dict.fromkeys(["NamedPattern", "RegexPattern", "HuggingFacePreTokenizer"], _OldSplitter)
STAND_INS |= {"Model": _OldModel, "Settings": _OldSettings, "Pretokenizer": _OldPretokenizer, "SecondPhase": _Old}
STAND_INS |= {"Corpus": _OldCorpus, "Recipe": _Old, "Learner": _OldLearner, "_Batch": _OldBatch, "Steps": _OldSteps}
