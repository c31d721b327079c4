import json

import pytest

from tests.support import VARIANTS, corpus, data_file


@pytest.mark.parametrize("number", range(64))
def test_golden_case(number, engine):
    case = json.loads(data_file("golden/merges.jsonl").read_text(encoding="utf-8").split("\n")[number])
    texts = corpus(case["corpus"])[slice(*case["lines"])]
    tokenizer = VARIANTS[case["variant"]](units=case["units"], engine=engine)
    assert tokenizer.train(texts, case["num_merges"]) == list(map(tuple, case["merges"]))
    assert tokenizer.stats[-1]["total_tokens"] == case["total_tokens"]
    assert sum(map(len, tokenizer.encode_batch(texts))) == case["total_tokens"]
