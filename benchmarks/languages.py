"""The four variants beside GPT-2 and XLM-RoBERTa, on 20 translations of one text."""

import complex_tokenization
from complex_tokenization.evaluation import evaluate

from .data import FOLDER, SOURCES, path_of
from .harness import Race, header, row
from .trainers import VOCAB_SIZE

VARIANTS = {"BPE": "BPE", "BNE": "BNE", "Boundless": "BoundlessBPE", "SuperBPE": "SuperBPE"}
PEERS = {"GPT-2": "openai-community/gpt2", "XLM-R": "FacebookAI/xlm-roberta-base"}


def run(race: Race) -> None:
    models = {name: getattr(complex_tokenization, f"{kind}Tokenizer")() for name, kind in VARIANTS.items()}
    for tokenizer in models.values():
        tokenizer.train(
            complex_tokenization.Reader(path_of("mix"), documents="line"), vocab_size=VOCAB_SIZE, min_frequency=1
        )
    paths = sorted((SOURCES / "corpora" / "parallel").glob("*.txt.xz"))
    texts = {path.name.partition(".")[0]: list(complex_tokenization.Reader(path, documents="line")) for path in paths}
    result = evaluate(models | PEERS, texts, reference="en")
    result.write_report(FOLDER / "languages.html")
    header("language", *result.gini)
    for name, lines in texts.items():
        row(name, *(f"{each['tokens'] / len(lines):.0f}" for each in result.rows if each["text"] == name))
    row("Gini", *(f"{value:.2f}" for value in result.gini.values()))
    exact = ([each["round_trips"] for each in result.rows if each["model"] == name] for name in result.gini)
    row("round trips", *(f"{sum(shares) / len(shares):.0%}" for shares in exact))
