"""Choosing a codec."""

from ..model.model import Model
from .codec import Codec
from .native import NativeCodec
from .reference import ReferenceCodec

ENGINES = ("native", "reference")


def codec_for(model: Model, engine: str) -> Codec:
    return NativeCodec(model) if engine == "native" else ReferenceCodec(model)
