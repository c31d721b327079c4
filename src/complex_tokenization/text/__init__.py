"""From text to words: special tokens, normalizers and pretokenizers."""

from .bans import NAMED_BANS, Ban
from .normalizers import NFC, WITH_SPACE_MARKER, Normalizer, Records, normalizer_of, saved_form_of
from .patterns import CATALOGUE, PATTERNS
from .specials import END_OF_TEXT, NO_SPECIALS, PLAINLY, Alias, AllowedSpecial, Matching
from .splitters import HuggingFacePreTokenizer, NamedPattern, Pretokenizer, RegexPattern, SpaceCuts, SplitterRecord
from .stages import Stages, Stretch
from .steps import SPACE_MARKER, Replacement, WordSpaces
from .unicode_scripts import COMMON, OTHER, characters_to_cover, script_named, script_of, written_in
