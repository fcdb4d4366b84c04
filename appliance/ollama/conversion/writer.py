"""Writes a GGUF file, with one tensor in memory at a time."""

from contextlib import closing
from dataclasses import dataclass
from math import prod
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Precision

from appliance.ollama.conversion.folder import Tensor

_ALWAYS_WHOLE = ("position_embd.weight", "token_types.weight")
"""Matrices that llama.cpp adds to 32-bit values as they are."""


@dataclass(frozen=True)
class Model:
    writer: gguf.GGUFWriter
    """Holds the architecture's settings and the vocabulary."""
    tensors: list[Tensor]


def write_gguf(model: Model, target: Path, eight_bit: bool) -> None:
    """Matrices get 16 bits, or q8_0 where their rows divide into its blocks."""
    precisions = [_precision(tensor, eight_bit) for tensor in model.tensors]
    with closing(model.writer) as writer:
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0 if eight_bit else gguf.LlamaFileType.MOSTLY_F16)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        for tensor, precision in zip(model.tensors, precisions, strict=True):
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, precision)
            writer.add_tensor_info(tensor.name, shape, np.dtype(np.uint8), prod(shape), precision)
        writer.write_header_to_file(target)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor, precision in zip(model.tensors, precisions, strict=True):
            writer.write_tensor_data(gguf.quantize(tensor.read(), precision))


def _precision(tensor: Tensor, eight_bit: bool) -> Precision:
    if len(tensor.shape) < 2 or tensor.name in _ALWAYS_WHOLE:
        return Precision.F32
    block, _ = gguf.GGML_QUANT_SIZES[Precision.Q8_0]
    return Precision.Q8_0 if eight_bit and tensor.shape[-1] % block == 0 else Precision.F16
