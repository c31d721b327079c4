"""Random texts that bring out the differences between patterns."""

from random import Random

TRICKY = [*"aAzZsStTlLdDmM019'''    \t\r\n\n//.,_\0\x0b\x1c\x7f", "re", "VE", "ll"]
NOT_ASCII = [*"ſǅʰ林אé É\u0301\u05b8٣²\x85\xa0\u2028\u3000€😀\U0001d800"]


def random_texts(seed, count):
    random = Random(seed)
    for _ in range(count):
        alphabet = random.sample(TRICKY, random.randint(2, 9)) + random.sample(NOT_ASCII, random.choice([0, 0, 1, 4]))
        weights = [random.random() ** 3 for _ in alphabet]
        yield "".join(random.choices(alphabet, weights, k=random.choice([3, 12, 70, 200])))
