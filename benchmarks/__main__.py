import argparse
import compileall
from importlib import import_module
from pathlib import Path

from .harness import Race

SUITES = [
    "engines",
    "commands",
    "training",
    "merging",
    "variants",
    "encoding",
    "encoding_variants",
    "families",
    "multilingual",
    "calls",
    "growth",
    "scripts",
    "structure",
    "corpora",
    "serial",
    "fine_tuning",
    "evaluation",
    "logprobs",
    "languages",
    "cover",
    "fewest",
    "tuning",
    "tuning_by_bits",
    "unigram",
    "adaptation",
    "fitting",
    "fitting_controls",
    "architectures",
    "parity",
    "composed_step",
    "prediction",
]

if __name__ == "__main__":
    import complex_tokenization

    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Print each suite's table in Markdown.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="how many runs a median is taken from")
    parser.add_argument("--corpus", action="append", help="only this corpus; repeatable")
    options = parser.parse_args()
    if unknown := set(options.suites).difference(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}")
    # pip compiles what it installs, but not an editable package, and the peers' start-up has that done.
    compileall.compile_dir(Path(complex_tokenization.__file__).parent, quiet=1)
    for suite in options.suites or SUITES:
        print(f"\n## {suite}\n")
        import_module(f"benchmarks.{suite}").run(Race(options.rounds, options.corpus))
