"""A Hugging Face model folder, with its weights read one tensor at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from appliance.ollama.model_files import json_object, model_files

Values = NDArray[np.float32]


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    read: Callable[[], Values]

    def rearranged(self, how: Callable[[Values], Values], shape: tuple[int, ...]) -> "Tensor":
        return Tensor(self.name, shape, lambda: how(self.read()).reshape(shape))


@dataclass(frozen=True)
class Folder:
    path: Path
    weights: list[Path]
    config: dict[str, Any]
    tokenizer: dict[str, Any]
    """Empty without a tokenizer.json."""
    pooling: dict[str, Any] | None
    """The settings of an embedding model's pooling step."""

    def tensors(
        self, architecture: gguf.MODEL_ARCH, layers: int, unused: tuple[str, ...]
    ) -> Iterator[Tensor]:
        """Each under its GGUF name, but for those whose own name ends in one of `unused`."""
        stored = {key: t for file in self.weights for key, t in SafetensorsLocal(file).tensors.items()}
        if layers > len(stored):
            raise ValueError(f"it has too few tensors for {layers} layers")
        names = gguf.get_tensor_name_map(architecture, layers)
        for key, tensor in stored.items():
            if key.endswith(unused):
                continue
            # Whether a key starts with the base model's name depends on the class that saved it.
            spellings = (key, f"transformer.{key}", f"model.{key}", key.removeprefix("bert."))
            found = (names.get_name(one, try_suffixes=(".weight", ".bias")) for one in spellings)
            if (name := next(filter(None, found), None)) is None:
                raise ValueError(f"the tensor {key} is unknown")
            yield Tensor(name, tensor.shape, partial(_values, tensor))


def read_folder(path: Path) -> Folder:
    files = model_files(path)
    return Folder(
        path,
        weights=[file for file in files.values() if file.suffix == ".safetensors"],
        config=json_object(path / "config.json"),
        tokenizer=json_object(path / "tokenizer.json") if "tokenizer.json" in files else {},
        pooling=next((json_object(file) for name, file in files.items() if "_Pooling/" in name), None),
    )


def _values(tensor: LocalTensor) -> Values:
    return gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType[tensor.dtype]).reshape(tensor.shape)
