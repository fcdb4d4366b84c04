"""Telling which items a text quotes, from keyed hashes of their words and without the items."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from struct import Struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from appliance.evalsets.item import Item, normalise

MARK = np.dtype([("hash", "<u8"), ("row", "<u4"), ("of", "<u4"), ("size", "u1")])
"""A piece of a row's text. `of` counts the pieces of that row's input, and is 0 for a piece of its target."""
Marks = NDArray[np.void]

_REST_OF_MARK = Struct("<IIB")
_WORD, _PHRASE, _SENTENCE = range(3)
"""An input's size. Only a sentence is too long to stand in a prompt by chance."""
_SENTENCE_WORDS, _SENTENCE_BYTES = 5, 20

_PIECE = 6
"""In words. A part of an item is quoted if it holds two whole pieces: 12 words may do, and 17 always do."""
_MOST_HOLDERS = 3
"""Words that more blocks hold than this are a template's."""
_SEVERAL = 5
"""So many short items do not stand in one prompt by chance."""

_NO_PUNCTUATION = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
# Scripts that are written without spaces have a word to a character. The rest is punctuation.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u9fff])|[\xa1-\xbf\u2000-\u206f\u3000-\u303f]")


class Quoted(NamedTuple):
    rows: list[int]
    telling: bool
    """Whether enough is quoted to give an item away, and not only single words."""


def marks(row: int, item: Item, key: bytes) -> bytes:
    """A row's entries of `MARK`."""
    words, hashed = words_of(item.input), _hasher(key)
    pieces = set(map(hashed, _pieces(words)))
    size = _PHRASE if len(words) > 1 else _WORD
    if (
        len(words) >= _SENTENCE_WORDS
        and sum(map(len, words[:_SENTENCE_BYTES])) + len(words) > _SENTENCE_BYTES
    ):
        size = _SENTENCE
    found = [piece + _REST_OF_MARK.pack(row, len(pieces), size) for piece in sorted(pieces)]
    # A short target is a label or an answer, which a prompt may well name.
    if len(target := words_of(item.target)) > 2 * _PIECE:
        found += [piece + _REST_OF_MARK.pack(row, 0, _SENTENCE) for piece in map(hashed, _pieces(target))]
    for other in map(words_of, _beside_the_input(item)):
        if len(other) >= _SENTENCE_WORDS:
            own = sorted(set(map(hashed, _pieces(other))) - pieces)
            found += [piece + _REST_OF_MARK.pack(row, 0, _SENTENCE) for piece in own]
    return b"".join(found)


def quoted(texts: Iterable[str], held: Marks, key: bytes, blocks: NDArray[np.int64]) -> Quoted:
    """The rows that the texts hold whole or in part, whatever their case and punctuation.

    `blocks` gives each row's block.
    """
    words = [word for text in texts for word in (*words_of(text), b"")]
    hashed, starts = _hasher(key), defaultdict(list)
    for start in range(len(words)):
        for stop in range(start + 1, min(start + _PIECE, len(words)) + 1):
            starts[int.from_bytes(hashed(words[start:stop]), "little")].append(start)
    met = held[np.isin(held["hash"], np.array(list(starts), np.uint64))].tolist()

    holders, pieces = defaultdict(set), defaultdict(list)
    for mark, row, of, size in met:
        holders[mark].add(blocks[row])
        pieces[row].append((mark, of, size))
    # Items cut one template at different words, so its holders are counted by word and not by piece.
    crowd = np.zeros(len(words))
    for mark, own in holders.items():
        for start in starts[mark]:
            crowd[start : start + _PIECE] += len(own)
    rare = {
        mark: range(start, start + _PIECE)
        for mark in holders
        if np.median(crowd[(start := starts[mark][0]) : start + _PIECE]) <= _MOST_HOLDERS
    }

    sizes = {}
    for row, found in pieces.items():
        of_input = [(of, size) for _, of, size in found if of]
        if len({at for mark, _, _ in found for at in rare.get(mark, ())}) >= 2 * _PIECE:
            sizes[row] = _SENTENCE
        elif of_input and len(of_input) == of_input[0][0]:
            sizes[row] = of_input[0][1]

    def several(least: int) -> bool:
        return (
            len({pieces[row][0][0] for row, size in sizes.items() if least <= size < _SENTENCE}) >= _SEVERAL
        )

    least = _WORD if several(_WORD) else _SENTENCE
    rows = sorted(row for row, size in sizes.items() if size >= least)
    return Quoted(rows, telling=_SENTENCE in sizes.values() or several(_PHRASE))


class Inputs:
    """The items' inputs, for a reader of items that must keep copies of them out of its prompts."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._plain: set[int] = set()
        self._lengths: dict[int, set[int]] = defaultdict(set)
        self._long: set[int] = set()
        for item in items:
            self._plain.add(_fingerprint(item.input))
            if len(words := tuple(words_of(item.input))) >= 2 * _PIECE:
                self._lengths[hash(words[:_PIECE])].add(len(words))
                self._long.add(hash(words))

    def equal(self, text: str) -> bool:
        """Whether the text is an input, but for case, spacing and punctuation."""
        return _fingerprint(text) in self._plain

    def within(self, text: str) -> bool:
        """Whether it is one, or holds the whole of a long one, as a forwarded ticket does."""
        words = tuple(words_of(text))
        return self.equal(text) or any(
            hash(words[start : start + length]) in self._long
            for start in range(len(words) - 2 * _PIECE + 1)
            for length in self._lengths.get(hash(words[start : start + _PIECE]), ())
        )


def _beside_the_input(item: Item) -> list[str]:
    """A chat's system message is the application's prompt, which a spec may well repeat."""
    if not (item.chat or item.columns):
        return []
    prompts = {turn["content"] for turn in json.loads(item.chat or "[]") if turn["role"] == "system"}
    return [part for part in item.parts if part not in prompts]


def _fingerprint(text: str) -> int:
    plain = normalise(text)
    return hash(re.sub(r"[\W_]+", "", plain) or plain)


def words_of(text: str) -> list[bytes]:
    spaced = text.lower() if text.isascii() else _UNSPACED.sub(r" \1 ", normalise(text))
    return spaced.encode(errors="replace").translate(_NO_PUNCTUATION).split()


def _pieces(words: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    """They cover every word. The last overlaps the one before it, so that it is as long."""
    last = max(len(words) - _PIECE, 0)
    return (words[min(start, last) : start + _PIECE] for start in range(0, len(words), _PIECE))


def _hasher(key: bytes) -> Callable[[Sequence[bytes]], bytes]:
    keyed = blake2b(key=key, digest_size=8, person=b"quotation")

    def hashed(words: Sequence[bytes]) -> bytes:
        one = keyed.copy()
        one.update(b" ".join(words))
        return one.digest()

    return hashed
