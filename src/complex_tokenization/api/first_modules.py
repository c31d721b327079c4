"""The modules that pickles of the first release name. Each gets a stand-in, with the classes of first_pickles.py."""

import sys
from functools import partial
from types import ModuleType

from .. import model

_CLASSES = {
    "tokenizer": ["Tokenizer"],
    "variants": ["BPETokenizer", "BNETokenizer", "BoundlessBPETokenizer", "SuperBPETokenizer"],
    "model": ["Model"],
    "settings": ["Settings", "SecondPhase"],
    "recipe": ["Recipe"],
    "corpus.counts": ["Corpus"],
    "training.loop": ["Learner", "_Batch"],
    "training.engine": ["Steps"],
    "text.splitting": ["Pretokenizer", "NamedPattern", "RegexPattern", "HuggingFacePreTokenizer"],
    "scripts.hangul": ["Hangul"],
    "scripts.signwriting": ["SignWriting"],
    "scripts.registered": ["RegisteredScript"],
}


def register_first_modules() -> None:
    for name, classes in _CLASSES.items():
        path = f"complex_tokenization.{name}"
        module = model if name == "model" else ModuleType(path)  # That one is a room now.
        vars(module)["__getattr__"] = partial(_stand_in, classes)
        sys.modules[path] = module


def _stand_in(classes: list[str], name: str) -> type:
    if name not in classes:
        raise AttributeError(name)
    from .first_pickles import STAND_INS

    return STAND_INS[name]
