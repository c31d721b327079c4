"""The operators of Ideographic Description Sequences, each with its number of operands."""

OPERANDS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻⿼⿽㇯", 2) | dict.fromkeys("⿲⿳", 3) | dict.fromkeys("⿾⿿〾", 1)
LONGEST_SEQUENCE = 60  # So that no graph can be too deep.
