"""Model-written conversations, and TRL's pairs of templates."""

from importlib.util import find_spec
from pathlib import Path

import pytest


def turns(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


def call(city):
    return {"type": "function", "id": "abc123xyz", "function": {"name": "weather", "arguments": {"city": city}}}


def round_with_a_tool(city):
    result = {"role": "tool", "name": "weather", "tool_call_id": "abc123xyz", "content": f"31 degrees in {city}"}
    return [{"role": "assistant", "content": "", "tool_calls": [call(city)]}, result]


SYSTEM = {"role": "system", "content": "Be brief."}
CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "Its name."}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Today's weather.", "parameters": CITY}}]
ASKED, ANSWERED = turns("Is it hot in Pune?", "Yes, 31 degrees.")
THOUGHT = {"reasoning_content": "Two and two."}
RECORDS = {
    "one turn": {"messages": turns("Hello!", "नमस्ते, कैसे हैं आप?")},
    "system": {"messages": [SYSTEM, *turns("Hi", "Hello.", "Hello.", "שלום 👩‍🔬")]},
    "spaces": {"messages": turns(" Say yes \n", "\n yes\n\n", "yes", " yes ")},
    "long": {"messages": turns(*(f"Line {number}." for number in range(24))) + turns("<b>", "<i>a</i>")},
    "ends with the user": {"messages": turns("Hi", "Hello.", "Bye")},
    "reasoning": {
        "messages": [each | THOUGHT if each["role"] != "user" else each for each in turns("2+2?", "4", "So?", "4!")]
    },
    "inline reasoning": {
        "messages": turns("2+2?", "<think>\nHm.\n</think>\n\n4", "So?", "<think>\nAh.\n</think>\n\n4!")
    },
    "tools": {"messages": [SYSTEM, ASKED, *round_with_a_tool("Pune"), ANSWERED], "tools": TOOLS},
    "many tools": {
        "messages": [
            ASKED,
            *(each for city in "ABCDEFG" for each in round_with_a_tool(city)),
            ANSWERED,
            *turns("Thanks", "Sure."),
        ],
        "tools": TOOLS,
    },
}


def trl_templates():
    """Without importing it, which is slow."""
    if not (spec := find_spec("trl")):
        pytest.skip("needs trl")
    folder = Path(spec.origin).parent / "chat_templates"
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jinja"))}
