"""Train a tiny transformer with composed embeddings, fold it, and generate from the saved folder.

Usage: python composed_model.py FOLDER
"""

import sys

import torch
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, pipeline

from complex_tokenization import BPETokenizer
from complex_tokenization.embeddings import compose, fold

LINES = ["아침에 아이들이 학교에 갑니다.", "저녁에 선생님이 시장에 갑니다.", "강가에서 사람들이 노래를 부릅니다."]

(folder,) = sys.argv[1:]
learned = BPETokenizer("utf8", special_tokens=["<pad>"], eos_token="<end>")
learned.train(LINES, num_merges=70)
learned.save_pretrained(folder, pad_token="<pad>")
tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

torch.manual_seed(0)
ids = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
model = GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), n_embd=64, n_layer=2, n_head=2, n_positions=128, **ids))
compose(model, learned)  # Before the optimizer is made. Syllables now share the vectors of their jamo.

batch = tokenizer([line + "<end>" for line in LINES], padding=True, return_tensors="pt")
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
for _ in range(80):
    model(**batch, labels=batch.input_ids.masked_fill(batch.attention_mask == 0, -100)).loss.backward()
    optimizer.step()
    optimizer.zero_grad()

fold(model).save_pretrained(folder)  # An ordinary GPT-2, which loads without this package.
generate = pipeline("text-generation", folder, trust_remote_code=False)
print(generate("강가에서", max_new_tokens=40, do_sample=False)[0]["generated_text"])
