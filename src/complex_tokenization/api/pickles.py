"""A tokenizer's pickled state. It is the model file and plain values, so that it names nothing private."""

from array import array
from typing import Any

from ..scripts.records import handlers_of
from ..storage.model_file import model_from_json, model_to_json
from ..training.learner import Learner, Run


def state_of(learner: Learner, engine: str) -> dict[str, Any]:
    settings = learner.model.settings
    units = {settings.units_name: settings.units} if callable(settings.units) else {}
    history = [
        (run.merges_before, run.first_tokens, run.total_bytes, list(run.frequencies), list(run.total_tokens))
        for run in learner.history
    ]
    model = model_to_json(learner.model)
    scripts = handlers_of(settings.scripts)
    return {"model": model, "units": units, "scripts": scripts, "history": history, "engine": engine}


def from_state(state: Any) -> tuple[Learner, str]:
    if isinstance(state, tuple):  # From the first release, perhaps of a user's subclass. See first_pickles.py.
        old_learner, engine = state
        return old_learner.upgraded(), engine
    model = model_from_json(state["model"], "The pickle", state["units"], state["scripts"])
    history = [
        Run(merges_before, first_tokens, total_bytes, array("q", frequencies), array("q", total_tokens))
        for merges_before, first_tokens, total_bytes, frequencies, total_tokens in state["history"]
    ]
    return Learner(model, history), state["engine"]
