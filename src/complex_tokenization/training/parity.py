"""Parity-aware training: each merge goes to the language that is worst off."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import fsum

from ..base import items_of, warn, whole_number
from ..corpus.corpus import Corpus, Counts
from ..corpus.texts import Texts
from ..models import IdMerge, Model, Phase
from ..reading.reader import Inputs
from .data import CountedText, counts_for
from .learner import Learner
from .merging import needs_text, train_on
from .options import Engine, Steps, TrainingOptions

# A language is set aside when its last so many merges, as a share of the tokens, save its development text less than
# so much of what they save its corpus.
_WINDOW = 200
_LEAST_TRANSFER = 0.05


def in_lines(texts: Iterable[str]) -> Iterable[str]:
    """Read by lines the text files that would each be one document. All else stays as it is."""
    return texts.by_line() if isinstance(texts, Inputs) else texts


def train_with_parity(
    learner: Learner,
    corpora: Mapping[str, Texts | Corpus],
    development: Mapping[str, Iterable[str]],
    ordinary_merges: int,
    options: TrainingOptions,
    engine: str,
) -> None:
    if not (isinstance(corpora, Mapping) and isinstance(development, Mapping)):
        raise TypeError("corpora and development must each map a language's name to its text.")
    if not corpora or corpora.keys() != development.keys():
        raise ValueError(f"Give corpora and development the same languages, not {[*corpora]} and {[*development]}.")
    ordinary_merges = whole_number("ordinary_merges", ordinary_merges)
    lines = {name: list(items_of("Each development text", in_lines(development[name]))) for name in corpora}
    sizes = {name: len(each) for name, each in lines.items()}
    if len(set(sizes.values())) > 1 or 0 in sizes.values():
        raise ValueError(f"The development texts must be aligned, with as many lines each, but have {sizes}.")
    with learner.training():
        if needs_text(learner, options, engine):
            whole = replace(options, min_count=1, client=None)
            counted = {name: counts_for(learner.model, texts, options) for name, texts in corpora.items()}
            translations = {name: counts_for(learner.model, texts, whole) for name, texts in lines.items()}
            languages = _Languages(counted, translations, ordinary_merges, engine)
            del counted  # So that the last engine can release the counts.
            learner.dropped_shares = [counts.dropped_share for counts in languages.corpora.values()]
            learner.source_stats = []
            train_on(learner, languages, options)


class _Languages(CountedText):
    """Each language's corpus, and its translation of one development text. Its own counts are of all the corpora."""

    def __init__(self, corpora: dict[str, Counts], development: dict[str, Counts], ordinary: int, engine: str) -> None:
        super().__init__(Counts(next(iter(corpora.values())).settings), engine)
        for counts in corpora.values():
            self.counts.add(counts)
        self.corpora = corpora
        self._development = development
        self._ordinary_merges = ordinary

    def release(self) -> None:
        del self.counts, self.corpora

    def engine(self, model: Model, phase: Phase, options: TrainingOptions) -> Engine:
        def engine_on(counts: Counts) -> Engine:
            return CountedText(counts, self.engine_name).engine(model, phase, options)

        corpora, development = self.corpora, self._development
        languages = [_Language(name, engine_on(corpora[name]), engine_on(development[name])) for name in corpora]
        ordinary_steps = max(self._ordinary_merges - len(model.merges), 0)
        return ParityEngine(languages, engine_on(self.counts) if ordinary_steps else None, ordinary_steps)


@dataclass
class _Language:
    name: str
    corpus: Engine
    development: Engine
    savings: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_WINDOW))

    def is_helped(self) -> bool:
        if len(self.savings) < _WINDOW:
            return True
        in_corpus, in_development = map(fsum, zip(*self.savings, strict=True))
        return in_development >= _LEAST_TRANSFER * in_corpus


class ParityEngine:
    """Each text has an engine of its own. One chooses a merge, and the others follow."""

    def __init__(self, languages: list[_Language], joint: Engine | None, ordinary_steps: int) -> None:
        self._languages, self._joint, self._ordinary_steps = languages, joint, ordinary_steps
        self._taking_part, self._set_aside = list(languages), list[_Language]()
        self._engines = [engine for language in languages for engine in (language.corpus, language.development)]

    @property
    def total_tokens(self) -> int:
        return sum(language.corpus.total_tokens for language in self._languages)

    def replay(self, merges: Sequence[IdMerge]) -> None:
        for engine in filter(None, (self._joint, *self._engines)):
            engine.replay(merges)

    def follow(self, merge: IdMerge, leader: Engine | None = None) -> None:
        for engine in self._engines:
            if engine is not leader:
                engine.follow(merge)

    def run(self, count: int) -> Steps:
        steps = Steps([], [], [], [])
        while len(steps.merges) < count and (step := self._ordinary_step() or self._fair_step()):
            steps.merges.extend(step.merges)
            steps.new_tokens.extend(step.new_tokens)
            steps.frequencies.extend(step.frequencies)
            steps.total_tokens.append(self.total_tokens)
        return steps

    def _lead(self, leader: Engine) -> Steps | None:
        step = Steps(*leader.run(1))
        if not step.merges:
            return None
        self.follow(step.merges[0], leader)
        return step

    def _ordinary_step(self) -> Steps | None:
        if self._joint is not None and self._ordinary_steps > 0 and (step := self._lead(self._joint)):
            self._ordinary_steps -= 1
            return step
        self._joint = None  # It would not follow the fair merges, and its memory is needed.
        return None

    def _fair_step(self) -> Steps | None:
        """Those set aside get a turn only when no other language has a merge left."""
        while among := self._taking_part or self._set_aside:
            language = max(among, key=lambda each: each.development.total_tokens)
            corpus_tokens = language.corpus.total_tokens
            development_tokens = language.development.total_tokens
            step = self._lead(language.corpus)
            if step is None:
                among.remove(language)
                if self._taking_part:
                    warn(f"The corpus of {language.name!r} has no merge left, so it stays worse off. Add text to it.")
                continue
            corpus_share = (corpus_tokens - language.corpus.total_tokens) / corpus_tokens
            development_share = (development_tokens - language.development.total_tokens) / max(development_tokens, 1)
            language.savings.append((corpus_share, development_share))
            if among is self._taking_part and not language.is_helped():
                among.remove(language)
                self._set_aside.append(language)
                warn(
                    f"The corpus of {language.name!r} no longer helps its development text, so it gets no more merges. "
                    "Give it more text, or text that is written as the development text is."
                )
            return step
        return None
