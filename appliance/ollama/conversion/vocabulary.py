"""A model's tokenizer, as GGUF describes it."""

from typing import Any

import gguf

from appliance.ollama.conversion.folder import Folder

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "ByteLevel"): "llama-bpe",
    (_WORDS.replace("DIGITS", r"\p{N}"), "ByteLevel"): "qwen2",
}
"""GGUF holds only the name of the rule that cuts a text into words. These are the steps behind each name."""


def splitter(folder: Folder) -> str | None:
    """llama.cpp's name for the way that a byte-pair tokenizer cuts words, if it is one of the known."""
    rule = folder.tokenizer.get("pre_tokenizer") or {}
    steps = rule.get("pretokenizers", [rule])
    return _SPLITTERS.get(tuple(step.get("pattern", {}).get("Regex") or step.get("type") for step in steps))


def add_byte_pairs(writer: gguf.GGUFWriter, folder: Folder) -> None:
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(str(splitter(folder)))
    tokens, kinds = _tokens(folder)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    special = gguf.SpecialVocab(folder.path, load_merges=True, n_vocab=len(tokens))
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def add_word_pieces(writer: gguf.GGUFWriter, folder: Folder) -> None:
    writer.add_tokenizer_model("bert")
    tokens, kinds = _tokens(folder)
    # BERT marks the pieces that continue a word, and GGUF those that begin one.
    writer.add_token_list(
        [
            token if kind != gguf.TokenType.NORMAL else token[2:] if token.startswith("##") else f"▁{token}"
            for token, kind in zip(tokens, kinds, strict=True)
        ]
    )
    writer.add_token_types(kinds)
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_pad_token_id(tokens.index("[PAD]"))


def _tokens(folder: Folder) -> tuple[list[str], list[gguf.TokenType]]:
    """One for each row of the embedding matrix, which may have rows to spare."""
    known: dict[int, Any] = {
        index: (token, gguf.TokenType.NORMAL) for token, index in folder.tokenizer["model"]["vocab"].items()
    }
    for added in folder.tokenizer.get("added_tokens", ()):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        known[added["id"]] = (added["content"], kind)
    if (size := folder.config["vocab_size"]) > 2 * len(known):
        raise ValueError(f"its tokenizer has {len(known)} of {size} tokens")
    rows = [known.get(index, (f"[PAD{index}]", gguf.TokenType.UNUSED)) for index in range(size)]
    return [token for token, _ in rows], [kind for _, kind in rows]
