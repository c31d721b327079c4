"""How large a pattern becomes when it is compiled. `regex` unrolls the least count of each repeat."""

import re

MOST_REPEATS = 100_000

_ESCAPE = r"\\[pPN]\{[\w\s=&^:.-]*\}|\\."
_SET = r"\[\^?+\]?+(?:\\.|\[:\^?\w+:\]|[^\[\]\\])*+\]"
_SYMBOL = re.compile(
    rf"(?P<atom>{_ESCAPE}|{_SET})"
    r"|(?P<nothing>\(\?[a-zV01-]*\)(?<!\(\?[01]\))|\(\?#[^\\)]*+\))"  # Flags or a comment: a count reaches past them.
    r"|(?P<count>\{(?=[0-9,])(?P<least>[0-9]*),?[0-9]*\})"
    r"|(?P<unclear>[\[{]|\(\?#)"
    r"|.",
    re.DOTALL,
)
_LAYOUT = re.compile(rf"({_ESCAPE}|{_SET}|\[.*)|\s+|#[^\n]*", re.DOTALL)
_VERBOSE_SWITCH = re.compile(r"\(\?[a-wyzV01-]*+x")


def repeats_too_much(pattern: str, is_verbose: bool) -> bool:
    """Counts that nest multiply, and others add up. Where the nesting is unclear, all are taken to nest."""
    if pattern.startswith("(?x)"):
        pattern = pattern.removeprefix("(?x)")
        is_verbose = True
    copies = None
    if not _VERBOSE_SWITCH.search(pattern):
        without_layout = _LAYOUT.sub(r"\1", pattern) if is_verbose else pattern
        copies = _copies(without_layout)
    if copies is None:
        copies = _product_of_counts(pattern)
    return copies > MOST_REPEATS


def _copies(pattern: str) -> int | None:
    """Return how many copies the innermost counts come to, or None for syntax that could hide a parenthesis."""
    groups = [0]  # The copies so far in each open group.
    last = 0  # Those in the item that a count would repeat.
    for symbol in _SYMBOL.finditer(pattern):
        if symbol["unclear"]:
            return None
        if symbol["count"]:
            count = _number(symbol["least"])
            if count > 1:
                groups[-1] += max(last, 1) * count - last
            last = 0
        elif symbol[0] == "(":
            groups.append(0)
            last = 0
        elif symbol[0] == ")" and len(groups) > 1:
            last = min(groups.pop(), MOST_REPEATS + 1)
            groups[-1] += last
        elif not symbol["nothing"]:
            last = 0
    return sum(groups)


def _product_of_counts(pattern: str) -> int:
    product = 1
    for digits in re.findall(r"\{([0-9\s]+)", pattern):
        count = _number("".join(digits.split()))
        product = min(product * max(count, 1), MOST_REPEATS + 1)
    return product


def _number(digits: str) -> int:
    return int(digits.lstrip("0")[:9] or 0)  # Nine digits are too many already.
