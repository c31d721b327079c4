"""The stated limits, and what lies within them, each in a process with little memory and time."""

import json
import subprocess
import sys

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.storage import model_file

if sys.platform != "linux":
    pytest.skip("needs Linux's limits on memory", allow_module_level=True)

resource = pytest.importorskip("resource")
PRELUDE = "import random; from complex_tokenization import *\n"


def run(program, megabytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))

    result = subprocess.run(
        [sys.executable, "-c", PRELUDE + program], preexec_fn=limit, capture_output=True, timeout=120
    )
    assert result.returncode in (0, 1), result.stderr.decode()  # Anything else is a crash.
    return (result.stdout + result.stderr).decode().splitlines()[-1]


def test_a_document_of_100_mb_works():
    program = """
text = " ".join(f"word{number % 999:x} שלום" for number in range(60_000)) * 100
tokenizer = BoundlessBPETokenizer()
tokenizer.train([text], 300, threads=2)
print(len(text.encode()) >= 10**8, tokenizer.decode(tokenizer.encode(text)) == text)
"""
    assert run(program, 4000) == "True True"


def test_a_vocabulary_of_a_million_works(tmp_path):
    program = f"""
texts = [bytes(97 + byte % 26 for byte in random.Random(number).randbytes(8000)).decode() for number in range(500)]
tokenizer = BPETokenizer(pretokenizer="none")
tokenizer.train(texts, vocab_size=10**6, min_frequency=1, max_token_bytes=12, threads=2)
tokenizer.save({str(tmp_path / "m.json")!r})
loaded = Tokenizer.load({str(tmp_path / "m.json")!r})
print(loaded.vocab_size, loaded.decode(loaded.encode(texts[0])) == texts[0])
"""
    assert run(program, 3000) == "1000000 True"


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("Tokenizer().encode('a' * (10**9 + 1))", "at most 1,000,000,000 bytes"),
        ("Tokenizer().train(['a' * (10**9 + 1)], 1)", "at most 1,000,000,000 bytes"),
        ("Tokenizer().train(['a'], vocab_size=10**7)", "at most 4,000,000"),
        ("BNETokenizer(65)", "at most 64"),
        (
            "import functools\n"
            "nest = lambda word: functools.reduce(lambda a, b: Tree(Node(b.encode()), [a]), word[1:], Node(b'a'))\n"
            "Tokenizer(nest).encode('a' * 100_000)",
            "64 levels deep",
        ),
    ],
    ids=["encoded document", "trained document", "vocabulary", "merge size", "depth"],
)
def test_past_a_limit_is_refused(program, message):
    assert message in run(program, 1500)


@pytest.mark.parametrize(
    "call", ["train([text], 99, threads=2)", "encode(text)", "encode_batch([text[:10**6]] * 500, threads=2)"]
)
def test_running_out_of_memory_is_a_memory_error(call):
    program = f"""
tokenizer, text = Tokenizer(), "ab" * 50_000_000
try:
    tokenizer.{call}
except MemoryError:
    print("MemoryError, and then", tokenizer.encode("c"))
"""
    assert run(program, 500) == "MemoryError, and then [99]"


@pytest.mark.parametrize(
    "call",
    [
        "tokenizer.encode('hello')",
        "tokenizer.encode_batch(texts, threads=2)",
        "Tokenizer().count(texts, threads=2)",
        "Tokenizer(pretokenizer=regex.compile('.+')).count(texts, threads=2)",
    ],
)
def test_memory_may_run_out_at_any_moment(call):
    """Each child has a full heap and a little room to grow, some of them just enough for a helper's stack."""
    program = f"""
import ctypes, os, regex, resource
texts = [random.Random(number).randbytes(500).hex() for number in range(1000)]
tokenizer, malloc, outcomes = Tokenizer(pretokenizer='none'), ctypes.CDLL(None).malloc, set()
tokenizer.train(texts, 20_000, threads=1)
tokenizer.count(['a'], threads=1)  # Its imports. Without memory, Python's compiler may raise SyntaxError.
stack, _ = resource.getrlimit(resource.RLIMIT_STACK)
_, ceiling = resource.getrlimit(resource.RLIMIT_AS)
for room in [base + (4096 << step // 3) * (3 + step % 3) // 3 for base in (0, stack) for step in range(40)]:
    if os.fork() == 0:
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        roomy = (size + room, ceiling)
        resource.setrlimit(resource.RLIMIT_AS, (size, ceiling))
        while malloc(65536) or malloc(256):
            pass
        try:
            resource.setrlimit(resource.RLIMIT_AS, roomy)
            {call}
        except MemoryError:
            os._exit(42)
        os._exit(0)
    outcomes.add(os.waitstatus_to_exitcode(os.wait()[1]))
print(sorted(outcomes))
"""
    assert run(program, 3000) == "[0, 42]"


def test_a_huge_model_file_is_refused_unread(tmp_path):
    with (tmp_path / "m.json").open("wb") as file:
        file.truncate(model_file.LARGEST_FILE + 1)
    for call in ("load", "from_huggingface"):
        assert "at most 1,000,000,000 bytes" in run(f"Tokenizer.{call}({file.name!r})", 500)
    assert "at most 1,000,000,000 bytes" in run("Tokenizer.load('/dev/zero')", 3000)


def with_splitter(folder, splitter):
    BPETokenizer().save(path := folder / "m.json")
    file = json.loads(path.read_bytes())
    file["settings"]["pretokenizer"] = [splitter]
    path.write_text(json.dumps(file))
    return Tokenizer.load(path)


def test_a_pattern_that_backtracks_without_end_is_named(tmp_path):
    with pytest.raises(ValueError, match="backtracks"):
        with_splitter(tmp_path, {"type": "regex", "pattern": "(a|aa)+(?=b)\\1$", "flags": 32}).encode("a" * 80 + "b!")
    with pytest.raises(ValueError, match="repeats"):
        with_splitter(tmp_path, {"type": "regex", "pattern": "((a{9999}){9999}){9999}", "flags": 32})
    pytest.importorskip("tokenizers")
    config = {"type": "Split", "pattern": {"Regex": "(a|aa)+(?=b)\\1$"}, "behavior": "Isolated", "invert": False}
    with pytest.raises(ValueError, match="backtracks"):
        with_splitter(tmp_path, {"type": "huggingface", "config": config}).encode("a" * 80 + "b!")


def test_merges_that_make_endless_bytes_are_refused_quickly(tmp_path):
    BPETokenizer().save(path := tmp_path / "m.json")
    file = json.loads(path.read_bytes())
    file["vocabulary"] += ["a" * 10**6, "a" * 2 * 10**6]
    for merges in ([[256, 256]] * 10**6, [[257] * 10**6]):
        path.write_text(json.dumps(file | {"merges": merges}))
        assert "damaged: its merges make over 2,000,000,000 bytes" in run(f"Tokenizer.load({str(path)!r})", 500)


@pytest.mark.parametrize(
    "call",
    [
        "tokenizer.encode(texts[0])",
        "tokenizer.encode_batch(texts, threads=2)",
        "Tokenizer(scripts=['hangul']).encode_batch(texts, threads=2)",
        "Tokenizer(pretokenizer=regex.compile('l+')).encode_batch(texts, threads=2)",
        "Tokenizer().train(texts, 500, threads=2)",
        "Tokenizer().count(time.sleep(0.001) or text for text in texts)",
    ],
)
def test_python_exits_cleanly_while_a_daemon_thread_works(call):
    program = f"""
import regex, threading, time
tokenizer, texts = Tokenizer(), ["hello %d " % number * 99 + chr(0xAC00 + number) for number in range(3000)]
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)
def work():
    while True:
        {call}
threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
random.slow_exit = SlowExit()
print("done")
"""
    assert run(program, 3000) == "done"
