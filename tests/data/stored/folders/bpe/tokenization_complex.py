from transformers import PreTrainedTokenizerFast


class StandardTokenizer(PreTrainedTokenizerFast):
    pass
