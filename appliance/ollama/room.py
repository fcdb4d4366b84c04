"""Our two limits, the context and the cap on a reply. They exist to stop a runaway, and grow as needed."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Self

from appliance.ollama.reply import Reply
from appliance.ollama.wire import Messages
from appliance.schema.candidate import Decoding, Options
from appliance.schema.failure import Failed, Failure
from appliance.schema.job import Pin
from appliance.schema.tally import Fault

CEILING = 16_384
"""A reply that has not ended after so many tokens is a runaway."""
THINKING_TOKENS = 2048
"""Added to the first cap of any model that can think, since some do even when asked not to."""

_CAPS = (512, 4096, CEILING)
_LEAST_CONTEXT = 4096
_MOST_CONTEXT = 262_144
"""Where a model does not say how much it has."""
_RESERVED = 4096
"""The most of the context that is set aside for a reply before one has needed more."""
_BYTES_PER_TOKEN = 3
"""Fewer than English takes. Text that is denser still gets more room when the server refuses it."""
_TOKENS_PER_TURN = 8
_LOOP, _LONGEST_PERIOD = 4000, 1000


def prompt_tokens(messages: Messages, model: Pin) -> int:
    """An estimate on the high side. Ollama has no tokenizer route."""
    texts = [*(message["content"] for message in messages), *(content for _, content in model.messages)]
    return sum(text_tokens(text) + _TOKENS_PER_TURN for text in texts)


def text_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN


class Room:
    """The limits of one model's requests. Those that `own` sets never change. Threads may share it."""

    def __init__(self, model: Pin, own: Options) -> None:
        self._model, self._own = model, own
        self._most = model.context_length or _MOST_CONTEXT
        self._context = min(_LEAST_CONTEXT, self._most)
        self._cap = self._expected = 0
        self._lock = threading.Lock()

    def expect(self, tokens: int) -> Self:
        """Make room for replies of the usual length."""
        self._expected = max(self._expected, tokens + THINKING_TOKENS * self._model.can_think)
        self.widen(max_tokens=self._expected)
        return self

    def fit(self, prompt: int, turns: int = 1) -> None:
        """Make room for a prompt of so many tokens, and for the replies of so many turns."""
        needed = prompt + turns * min(self._own.max_tokens or self._expected, _RESERVED)
        if needed > self._context:
            # A power of two, because each new size makes Ollama load the model again.
            self.widen(num_ctx=1 << (needed - 1).bit_length())

    def widen(self, num_ctx: int = 0, max_tokens: int = 0) -> None:
        with self._lock:
            self._context = max(self._context, min(num_ctx, self._most))
            self._cap = max(self._cap, max_tokens)

    @property
    def num_ctx(self) -> int:
        return self._own.num_ctx or self._context

    @property
    def max_tokens(self) -> int:
        return self._own.max_tokens or self._cap

    def for_prompt(self, growing: bool = True) -> int:
        """The most tokens that a prompt can have, and leave its reply the usual room."""
        context = self._own.num_ctx or (self._most if growing else self._context)
        return context - (self._own.max_tokens or self._expected)

    def sized(self, decoding: Decoding) -> Decoding:
        """With both limits as they are now."""
        return decoding.model_copy(update={"max_tokens": self.max_tokens, "num_ctx": self.num_ctx})

    def reply(
        self,
        messages: Messages,
        decoding: Decoding,
        send: Callable[[Decoding], Reply],
        whole: Callable[[str], bool] = lambda text: False,
    ) -> Reply:
        """A reply that our limits did not spoil. `whole` tells whether a cut one has given its answer."""
        prompt = prompt_tokens(messages, self._model)
        self.fit(prompt)
        sent = self.sized(decoding)
        reply = send(sent)
        while self._spoiled(reply, sent):
            if reply.fault is Fault.TOKEN_CAP and not self._own.max_tokens:
                if whole(reply.text):
                    return replace(reply, fault=None)
                if _loops(reply.text):
                    return replace(reply, fault=Fault.REPETITION)
            self._grow(sent, reply, prompt)
            if (wider := self.sized(decoding)) == sent:
                break
            try:
                reply, sent = send(wider), wider
            except Failed as error:
                if error.failure is not Failure.OUT_OF_MEMORY or reply.fault is not Fault.TOKEN_CAP:
                    raise
                # The reply has outgrown the GPU, which must not end the run.
                with self._lock:
                    self._most = self._context = min(self._most, sent.num_ctx or self._most)
                break
        return reply

    def _spoiled(self, reply: Reply, sent: Decoding) -> bool:
        # From 0.30 on, Ollama makes room for a long reply by forgetting the start of the prompt.
        shifted = not reply.fault and not self._own.num_ctx and reply.tokens > (sent.num_ctx or 0)
        return shifted or reply.fault in (Fault.TOKEN_CAP, Fault.CONTEXT_OVERFLOW)

    def _grow(self, sent: Decoding, reply: Reply, prompt: int) -> None:
        assert sent.num_ctx
        assert sent.max_tokens
        cut = reply.fault is Fault.TOKEN_CAP
        cramped = not cut or max(prompt + sent.max_tokens, reply.tokens + _TOKENS_PER_TURN) > sent.num_ctx
        cap = next((cap for cap in _CAPS if cap > sent.max_tokens), 0) if cut else 0
        self.widen(num_ctx=2 * sent.num_ctx * cramped, max_tokens=cap)


def _loops(text: str) -> bool:
    """Whether a long stretch at the end of the text, outside any trace, says one thing over and over."""
    end = text[-_LOOP - _LONGEST_PERIOD :]
    thinking = text.count("<think>") > text.count("</think>")
    return len(text) > 2 * _LOOP and not thinking and end[-_LOOP:] in end[:-1]
