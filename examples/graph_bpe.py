"""The whole algorithm: BPE, BNE and Boundless BPE are one loop over one kind of graph.

A graph is a token (bytes), or a list of graphs. Only tokens that are neighbours in one list may merge.

Usage: python graph_bpe.py FILE
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import regex

Graph = bytes | list["Graph"]
Merge = tuple[bytes, ...]

WORD = regex.compile(r" ?[\p{L}\p{M}]+|\s|\S")


def sequence(children: list[Graph]) -> Graph:
    """A list of one is that one. So a character or a word that has become a token can merge onward."""
    return children[0] if len(children) == 1 else children


def word_graph(word: str) -> Graph:
    return sequence([sequence([bytes([byte]) for byte in character.encode()]) for character in word])


def candidates(graph: Graph, merge_size: int) -> Iterator[Merge]:
    """Yield each run of 2 to `merge_size` tokens, in the order of the text."""
    for start, child in enumerate(graph if isinstance(graph, list) else []):
        yield from candidates(child, merge_size)
        for end in range(start + 2, min(start + merge_size, len(graph)) + 1):
            if all(isinstance(each, bytes) for each in graph[start:end]):
                yield tuple(graph[start:end])


def merged(graph: Graph, merge: Merge) -> Graph:
    if isinstance(graph, bytes):
        return graph
    children: list[Graph] = []
    for child in graph:
        children.append(merged(child, merge))
        if tuple(children[-len(merge) :]) == merge:
            children[-len(merge) :] = [b"".join(merge)]
    return sequence(children)


def train(documents: list[str], steps: int, merge_size: int = 2, connected: bool = False) -> Iterator[Merge]:
    """A `merge_size` over 2 gives BNE, and `connected` gives Boundless BPE."""
    rows = [[word_graph(word) for word in WORD.findall(document)] for document in documents]
    graphs = [sequence(words) for words in rows] if connected else [word for words in rows for word in words]
    for _ in range(steps):
        counts = Counter(merge for graph in graphs for merge in candidates(graph, merge_size))
        if not counts:
            return
        best = max(counts, key=lambda merge: (len(merge) - 1) * counts[merge])  # On a tie, the first that was seen.
        yield best
        graphs = [merged(graph, best) for graph in graphs]


if __name__ == "__main__":
    print(*train(Path(sys.argv[1]).read_text(encoding="utf-8").splitlines(), 20), sep="\n")
