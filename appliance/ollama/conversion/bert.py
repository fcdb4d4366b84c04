"""BERT, as sentence-transformers uses it to embed a text."""

import gguf

from appliance.ollama.conversion.folder import Folder
from appliance.ollama.conversion.vocabulary import add_word_pieces
from appliance.ollama.conversion.writer import Model

_POOLING = {
    "pooling_mode_mean_tokens": gguf.PoolingType.MEAN,
    "pooling_mode_cls_token": gguf.PoolingType.CLS,
}
_UNUSED = ("position_ids", "pooler.dense.weight", "pooler.dense.bias")


def bert(folder: Folder) -> Model | None:
    modes = [key for key, on in (folder.pooling or {}).items() if on and key.startswith("pooling_mode_")]
    pooling = _POOLING.get(modes[0]) if len(modes) == 1 else None
    if pooling is None or folder.tokenizer.get("pre_tokenizer") != {"type": "BertPreTokenizer"}:
        return None
    config, writer = folder.config, gguf.GGUFWriter(None, "bert")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(pooling)
    add_word_pieces(writer, folder)
    return Model(writer, list(folder.tensors(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"], _UNUSED)))
