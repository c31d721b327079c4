"""The scripts of Unicode, and their common characters."""

import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import msgspec

from ..base import one_or_several

COMMON = "Common"  # Digits, punctuation and the marks that several scripts share.
OTHER = "Other"  # A script that is not named below.
SCRIPTS = """
    Latin Greek Cyrillic Armenian Hebrew Arabic Syriac Thaana Nko Samaritan Mandaic Devanagari Bengali Gurmukhi
    Gujarati Oriya Tamil Telugu Kannada Malayalam Sinhala Thai Lao Tibetan Myanmar Georgian Hangul Ethiopic Cherokee
    Canadian_Aboriginal Ogham Runic Tagalog Hanunoo Buhid Tagbanwa Khmer Mongolian Limbu Tai_Le New_Tai_Lue Buginese
    Tai_Tham Balinese Sundanese Batak Lepcha Ol_Chiki Braille Glagolitic Coptic Tifinagh Han Hiragana Katakana
    Bopomofo Yi Lisu Vai Bamum Syloti_Nagri Saurashtra Kayah_Li Rejang Javanese Cham Tai_Viet Meetei_Mayek Gothic
    Deseret Shavian Osage Hanifi_Rohingya Brahmi Chakma Grantha Newa Tirhuta Warang_Citi Masaram_Gondi Gunjala_Gondi
    Cuneiform Egyptian_Hieroglyphs Mro Tangsa Bassa_Vah Pahawh_Hmong Miao Tangut SignWriting Nyiakeng_Puachue_Hmong
    Toto Wancho Mende_Kikakui Adlam
""".split()  # noqa: SIM905
_ONLY_BY_NAME = {
    *("Han", "Hangul", "Yi", "Vai"),  # Each would take hundreds or thousands of ids.
    *("Coptic", "Deseret", "Shavian", "Osage", "Nyiakeng_Puachue_Hmong"),  # Few write these today.
}
_SHARED = "\u200b\u200c\u200d\u00a0«»‘’“”–—…"  # The joiners, spaces and punctuation that many scripts write.


@cache
def _by_script() -> Any:
    import regex

    groups = (rf"(?P<{name}>\p{{Script={name}}})" for name in SCRIPTS)
    return regex.compile("|".join([rf"(?P<{COMMON}>[\p{{Script=Common}}\p{{Script=Inherited}}])", *groups]))


@lru_cache(1 << 16)
def script_of(character: str) -> str:
    match = _by_script().match(character)
    return str(match.lastgroup) if match else OTHER


def script_named(name: object) -> str:
    """Case and underscores do not matter."""
    for script in SCRIPTS:
        if isinstance(name, str) and _plain(name) == _plain(script):
            return script
    raise ValueError(f"{name!r} is not a script that is known here. Name one of Unicode's, such as Tamil or Ol_Chiki.")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace(" ", "").replace("-", "")


def written_in(scripts: Iterable[str], characters: Iterable[str]) -> set[str]:
    """Return the characters of these scripts, with those that they share with any script but Latin, such as a danda."""
    import regex

    scripts = set(scripts)
    shared = regex.compile("|".join(rf"(?!\p{{scx=Latin}})\p{{scx={name}}}" for name in scripts - {OTHER}) or "(?!)")
    return {each for each in characters if script_of(each) in scripts or shared.match(each)}


@cache
def _table() -> dict[str, dict[str, str]]:
    from importlib.resources import files

    data = files(__package__).joinpath("common_characters.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, dict[str, str]])


def characters_to_cover(names: str | Iterable[str]) -> str:
    """A script that is named gets the characters of all its languages, and under "all" those of its main ones."""
    characters = ""
    for name in one_or_several("cover", names):
        if name == "all":
            characters += "".join(each["main"] for script, each in _table().items() if script not in _ONLY_BY_NAME)
        else:
            characters += _characters_of(script_named(name))
        characters += _SHARED
    return "".join(sorted(set(characters)))


def _characters_of(script: str) -> str:
    """Where CLDR knows no language, all of the script's characters count."""
    import regex

    if script in _table():
        return "".join(_table()[script].values())
    return "".join(regex.findall(rf"\p{{Script={script}}}", "".join(map(chr, range(sys.maxunicode + 1)))))
