"""Write text/common_characters.json from the exemplar characters of Unicode's CLDR.

    npm pack cldr-core@48.2.0 cldr-misc-full@48.2.0
    python tools/generate_common_characters.py cldr-core-48.2.0.tgz cldr-misc-full-48.2.0.tgz

For each script, "main" has the everyday characters of its best supported languages, and "more" has the rest.
"""

import json
import sys
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import regex

from complex_tokenization.text.unicode_scripts import COMMON, OTHER, script_of, written_in

TARGET = Path(__file__).parent.parent / "src" / "complex_tokenization" / "text" / "common_characters.json"
LEVELS = ("modern", "moderate", "basic", None)  # CLDR's, from the best supported down.
# CLDR's auxiliary letters are foreign or historic ones in these. Elsewhere they are as common as Malayalam's vowels.
RARELY_AUXILIARY = {"Latin", "Cyrillic", "Greek", "Georgian", "Han", "Hangul", "Yi", "Vai", "Myanmar", "Ethiopic"}
# What CLDR leaves out: the dot between syllables, and letters that keyboards give composed with their nukta.
MISSING = {"Tibetan": "\u0f0b", "Bengali": "\u09dc\u09dd\u09df", "Devanagari": "\u095b\u095c\u095d\u095e"}


def files_in(archive: str, name: str) -> Iterator[Any]:
    with tarfile.open(archive) as package:
        yield from (json.load(package.extractfile(member)) for member in package if member.name.endswith(name))


def characters_in(unicode_set: str) -> set[str]:
    text = regex.sub(r"\\u\{?(\p{AHex}{4})\}?", lambda escape: chr(int(escape[1], 16)), unicode_set)
    ranges = regex.findall(r"([^\x00-\x7f])-([^\x00-\x7f])", text)
    text += "".join(chr(code) for first, last in ranges for code in range(ord(first), ord(last)))
    return {character for character in text if not character.isascii()}


def in_everyday_form(letters: set[str]) -> set[str]:
    """CLDR lists small letters only, and every Hangul syllable that could be."""
    capitals = {letter.title() for letter in letters if len(letter.title()) == 1 and not letter.title().isascii()}
    syllables = {each for each in letters if script_of(each) == "Hangul" and len(each.encode("euc_kr", "ignore")) != 2}
    small_cherokee = {each for each in letters if script_of(each) == "Cherokee" and each.islower()}
    return (letters | capitals) - syllables - small_cherokee


def is_occasional(character: str) -> bool:
    """Texts have few of these, so their ids are better spent on another script's letters."""
    has_many_capitals = script_of(character) in ("Latin", "Cyrillic", "Adlam")
    is_rare_capital = has_many_capitals and character.isupper() and not regex.match("[À-ÞА-Я]", character)
    return is_rare_capital or character.isdecimal()


def main(core: str, misc: str) -> None:
    levels = next(files_in(core, "/coverageLevels.json"))["coverageLevels"]
    found: dict[str, dict[str | None, set[str]]] = defaultdict(lambda: defaultdict(set))
    for file in files_in(misc, "/characters.json"):
        ((locale, content),) = file["main"].items()
        sets = content["characters"]
        letters = in_everyday_form(characters_in(sets["exemplarCharacters"]))
        others = characters_in(sets["numbers"] + sets["punctuation"])
        for script in Counter(map(script_of, letters)).keys() - {COMMON, OTHER}:
            own = {each for each in letters if script_of(each) in (script, COMMON)}
            own |= written_in([script], others).union(MISSING.get(script, ""))
            auxiliary = {each for each in characters_in(sets["auxiliary"]) if script_of(each) == script}
            found[script][levels.get(locale)] |= own
            found[script]["auxiliary" if script in RARELY_AUXILIARY else levels.get(locale)] |= auxiliary
    table = {}
    for script, by_level in sorted(found.items()):
        best = next(by_level[level] for level in LEVELS if by_level[level])
        best = {each for each in best if not is_occasional(each)}
        more = set().union(*by_level.values()) - best
        table[script] = {"main": "".join(sorted(best)), "more": "".join(sorted(more))}
    TARGET.write_text(json.dumps(table, ensure_ascii=False, indent=0) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
