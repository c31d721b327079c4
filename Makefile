PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
BIN := $(VENV)/bin
NATIVE := $(shell find native -name '*.cpp' -o -name '*.hpp')
INSTALLED := $(VENV)/installed-$(EXTRAS)

.PHONY: install makers llama-cpp demo test docs sanitize fuzz lint format benchmark

install: $(INSTALLED)

$(INSTALLED): pyproject.toml CMakeLists.txt $(NATIVE) native/text/unicode_table.inc
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS)]'
	touch $@

# The tokenizers of open models, from their makers' packages. Without them, their tests are skipped.
makers: build/makers

build/makers: tools/fetch_makers_files | install
	tools/fetch_makers_files $(BIN)/python $@
	touch $@

# llama.cpp, which the tests of the GGUF export run. This needs micromamba.
llama-cpp: build/llama-cpp/bin/llama-tokenize

build/llama-cpp/bin/llama-tokenize:
	tools/install_llama_cpp build/llama-cpp

# It checks the workflow that builds the wheels.
build/actionlint:
	micromamba create --yes --quiet --prefix $(abspath $@) --override-channels --channel conda-forge actionlint

# Three tokenizers on one model-written Hindi text: GPT-2's recipe, which runs out of merges, byte-level BPE with a
# better pattern, and our SuperBPE.
demo: TRAIN := $(abspath $(BIN))/ctok train $(CURDIR)/examples/hindi.txt --vocab-size 600 --min-frequency 1
demo: install
	@mkdir -p build/demo
	@cd build/demo && ($(TRAIN) -o gpt2-recipe.json --units utf8 --pretokenizer gpt2 && \
		$(TRAIN) -o byte-level.json --units utf8 && \
		$(TRAIN) -o ours.json --variant super --no-whole-words) 2>log || (cat log; false)
	@cd build/demo && $(abspath $(BIN))/ctok show ours.json --compare byte-level.json --documents line --file $(CURDIR)/examples/hindi_unseen.txt
	@echo
	@cd build/demo && $(abspath $(BIN))/ctok evaluate gpt2-recipe.json byte-level.json ours.json --text $(CURDIR)/examples/hindi_unseen.txt

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

docs: install
	$(BIN)/mkdocs build

# These need more extras, as in: make lint EXTRAS=test,lint
# The tests that reach the core in this process, without the slowest repeats of the same paths.
SANITIZED := $(addprefix tests/,$(addsuffix .py,training/test_engines_agree scripts/test_scripts scripts/test_own_scripts \
	text/test_splitting text/test_patterns \
	api/test_tokenizer training/test_training corpus/test_counts encoding/test_dropout \
	corpus/test_mixtures editing/test_refinement rules/test_unigram training/test_parity api/test_logprobs storage/test_model_file rules/test_rules \
	encoding/test_streaming reading/test_quick_ways evaluation/test_native_figures \
	encoding/test_whole_words training/test_unigram_training \
	test_compatibility test_fuzz test_threads test_odd_values))
SLOW := corpora or corpus or every_ or command or tuning or notebook or allocation or spawn or han_by_default or \
	real_languages or on_random_text or two_calls or samples_of or utf8_clusters or lowest_ids or reference or \
	transformers or versions_of_tokenizers or open_models or full_cache or small_files or our_own_models

sanitize: install
	tools/sanitize address -m pytest -q --numprocesses 2 --dist worksteal $(SANITIZED) -k 'not ($(SLOW))'
	tools/sanitize thread -m pytest -q --numprocesses 2 tests/test_threads.py tests/encoding/test_streaming.py \
		-k 'not (full_cache or full_pipe)'

FUZZED ?= scanners models counts tables importers open_models checkpoints records shards decoding character_maps chats
SECONDS_EACH ?= 300

# It prints a line for each finding, and fails if there is one.
fuzz: install
	printf '%s\n' $(FUZZED) | xargs -P 2 -I {} tools/sanitize address -m tests.fuzz {} $(SECONDS_EACH)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	@mkdir -p build  # As one unit, so that the headers are parsed once.
	printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' $(filter %.cpp,$(NATIVE)) > build/all.cpp
	$(BIN)/clang-tidy --quiet build/all.cpp -- -std=c++20 -I. -Inative \
		-Wall -Wextra -Wshadow \
		-isystem "$$($(BIN)/python -c 'import nanobind; print(nanobind.include_dir())')" \
		-isystem "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"

format: install
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(NATIVE)

# As in: make benchmark EXTRAS=benchmark SUITES="training --corpus en"
benchmark: install makers build/tokenizers-1
	$(BIN)/python -m benchmarks $(SUITES)

# It cannot be installed beside transformers. The tests and the benchmarks run it from this folder.
build/tokenizers-1: | install
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --target $@ tokenizers==1.0.1
