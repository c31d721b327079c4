"""What covering every script costs on `mix`, and what it saves the twenty languages."""

from complex_tokenization import BPETokenizer, Reader

from .data import SOURCES, path_of
from .harness import Race, header, row
from .trainers import VOCAB_SIZE


def run(race: Race) -> None:
    corpus = BPETokenizer().count(Reader(path_of("mix"), documents="line"))
    paths = sorted((SOURCES / "corpora" / "parallel").glob("*.txt.xz"))
    header("cover", "tokens on `mix`", "the dearest languages, against English")
    plain = None
    for cover in ((), "all"):
        tokenizer = BPETokenizer()
        tokenizer.train(corpus, vocab_size=VOCAB_SIZE, min_frequency=1, cover=cover)
        total = tokenizer.stats[-1]["total_tokens"]
        plain = plain or total
        readers = {path.name.partition(".")[0]: Reader(path, documents="line") for path in paths}
        tokens = {name: len(tokenizer.encode_to_numpy(reader)[0]) for name, reader in readers.items()}
        dearest = sorted(tokens, key=tokens.__getitem__, reverse=True)[:3]
        costs = ", ".join(f"`{name}` {tokens[name] / tokens['en']:.2f}" for name in dearest)
        row(cover or "none", f"{total / plain - 1:+.2%}", costs)
