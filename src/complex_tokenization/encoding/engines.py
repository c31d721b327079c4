"""Choosing a codec."""

from ..model.model import Model
from .codec import Codec
from .native import NativeCodec
from .normalizing import NormalizingCodec
from .reference import ReferenceCodec

ENGINES = ("native", "reference")


def codec_for(model: Model, engine: str) -> Codec:
    codec: Codec = NativeCodec(model) if engine == "native" else ReferenceCodec(model)
    normalizer = model.settings.normalizer
    return codec if normalizer is None else NormalizingCodec(codec, normalizer)
