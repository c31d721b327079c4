import complex_tokenization.transformers


class ComplexTokenizer(complex_tokenization.transformers.ComplexTokenizer):
    pass
