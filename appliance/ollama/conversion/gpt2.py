"""GPT-2."""

import gguf
import numpy as np

from appliance.ollama.conversion.folder import Folder
from appliance.ollama.conversion.vocabulary import add_byte_pairs, splitter
from appliance.ollama.conversion.writer import Model

# Hugging Face stores these as Conv1D, which is a linear layer transposed.
_TRANSPOSED = ("attn_qkv.weight", "attn_output.weight", "ffn_up.weight", "ffn_down.weight")
_MASKS = (".attn.bias", ".attn.masked_bias")


def gpt2(folder: Folder) -> Model | None:
    """The model's reply ends with its first line."""
    if not splitter(folder):
        return None
    config, writer = folder.config, gguf.GGUFWriter(None, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    add_byte_pairs(writer, folder)
    # GPT-2 never ends a reply by itself, and a request's own stop strings replace the model's. So its
    # tokens for one line break and for two are declared to end a turn.
    ids = folder.tokenizer["model"]["vocab"]
    writer.add_eot_token_id(ids["Ċ"])
    writer.add_eom_token_id(ids.get("ĊĊ", ids["Ċ"]))

    tensors = folder.tensors(gguf.MODEL_ARCH.GPT2, config["n_layer"], _MASKS)
    return Model(
        writer,
        [t.rearranged(np.transpose, t.shape[::-1]) if t.name.endswith(_TRANSPOSED) else t for t in tensors],
    )
