"""Llama, and Qwen 2 and 3, which differ from it in a few tensors."""

from typing import Any

import gguf
import numpy as np

from appliance.ollama.conversion.folder import Folder, Tensor
from appliance.ollama.conversion.vocabulary import add_byte_pairs, splitter
from appliance.ollama.conversion.writer import Model

_ROTATED = ("attn_q.weight", "attn_q.bias", "attn_k.weight", "attn_k.bias")


def llama(folder: Folder) -> Model | None:
    config = folder.config
    # transformers 5 gathers under one key what earlier versions kept under two.
    rope = {"rope_theta": config.get("rope_theta", 10_000)} | (
        config.get("rope_parameters") or config.get("rope_scaling") or {}
    )
    scaling = rope.get("rope_type", rope.get("type", "default"))
    plain = scaling in ("default", "llama3") and not config.get("use_sliding_window")
    if not plain or not splitter(folder) or folder.pooling is not None:
        return None

    kind, heads = config["model_type"], config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    writer = gguf.GGUFWriter(None, kind)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    add_byte_pairs(writer, folder)

    tensors = list(folder.tensors(gguf.MODEL_ARCH[kind.upper()], config["num_hidden_layers"], ("inv_freq",)))
    if kind == "llama":
        tensors = [_interleaved(t, head_size) if t.name.endswith(_ROTATED) else t for t in tensors]
    if scaling == "llama3":
        tensors.append(_slowing(rope, head_size))
    return Model(writer, tensors)


def _interleaved(tensor: Tensor, head_size: int) -> Tensor:
    """transformers rotates a head's first half against its second, and llama.cpp each pair of rows."""
    halves = (-1, 2, head_size // 2, *tensor.shape[1:])
    return tensor.rearranged(lambda values: values.reshape(halves).swapaxes(1, 2), tensor.shape)


def _slowing(rope: dict[str, Any], head_size: int) -> Tensor:
    """By how much Llama 3.1 slows each rotation: the fast not at all, the slow by `factor`."""
    speeds = rope["rope_theta"] ** -(np.arange(0, head_size, 2) / head_size)
    turns = rope["original_max_position_embeddings"] * speeds / (2 * np.pi)
    kept = np.interp(turns, (rope["low_freq_factor"], rope["high_freq_factor"]), (1 / rope["factor"], 1))
    return Tensor("rope_freqs.weight", kept.shape, lambda: (1 / kept).astype(np.float32))
