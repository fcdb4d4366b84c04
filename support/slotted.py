"""A scripted Ollama that spends time as a GPU does: slots, batching that is less than linear, and loading."""

import threading
import time

from support.scripted import Scripted


class Slotted(Scripted):
    """Holds one model at a time. A request takes `seconds` alone, and a little longer in company."""

    def __init__(self, script, models, slots, seconds, load_seconds=0.0, queue=512):
        super().__init__(script, models)
        self.slots, self.alone, self.load_seconds, self.queue = slots, seconds, load_seconds, queue
        self.loaded, self.loads, self.refused, self.most = None, 0, 0, 0
        self.spans, self._active, self._open, self._changed = [], 0, 0, threading.Condition()

    @property
    def use(self):
        """The share of its slots' time, from its first request to its last, that they were at work."""
        begun, ended = min(start for start, _ in self.spans), max(end for _, end in self.spans)
        return sum(end - start for start, end in self.spans) / (ended - begun) / self.slots

    def answer(self, path, request):
        if path not in ("/api/chat", "/api/embed"):
            return super().answer(path, request)
        with self._changed:
            if self._open >= self.slots + self.queue:
                self.refused += 1
                return 503, {"error": "server busy, please try again.  maximum pending requests exceeded"}
            self._open += 1
            self.most, name = max(self.most, self._open), request["model"]
            self._changed.wait_for(lambda: self._active < (self.slots if name == self.loaded else 1))
            if name != self.loaded:
                time.sleep(self.load_seconds)
                self.loaded, self.loads = name, self.loads + 1
            self._active += 1
            seconds = self.alone * (1 + 0.05 * (self._active - 1)) if path == "/api/chat" else 0
        began = time.monotonic()
        time.sleep(seconds)
        with self._changed:
            self.spans.append((began, time.monotonic()))
            self._active, self._open = self._active - 1, self._open - 1
            self._changed.notify_all()
        said = super().answer(path, request)
        own = {"prompt_eval_duration": 0, "eval_duration": round(1e9 * seconds)}
        return said | own if path == "/api/chat" and isinstance(said, dict) else said
