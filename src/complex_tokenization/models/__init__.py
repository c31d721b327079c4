"""The model: settings, a vocabulary, a rule and roles, as one immutable value."""

from .model import CountSettings, IdMerge, MergingRule, Model, Rule, ids_under
from .roles import TOKEN_ROLES, Roles, Template, chat_template_of
from .settings import Phase, SecondPhase, Settings
from .units import Units
from .vocabulary import BYTES, Kind, Vocabulary
