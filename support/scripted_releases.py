"""A scripted Ollama that treats a script's words as a release of the real one treats a model's.

It applies Modelfiles, caps and contexts, thinks, loads models, and has each release's quirks. A token is four
characters. The quirks of 0.34.1 come from Ollama's tracker, and the others from its source.
"""

import hashlib
import re
import threading
from typing import NamedTuple

from appliance.ollama.wire import release
from support.scripted import Scripted, constrained, reply

RELEASES = ("0.24.0", "0.30.0", "0.32.15", "0.34.1")
_DEFAULTS = {"temperature": 0.8, "top_k": 40, "top_p": 0.9, "num_ctx": 4096, "num_predict": -1}
_SECONDS_PER_TOKEN = 0.01


class Said(NamedTuple):
    text: str
    thinking: int = 0
    """The tokens of its trace, if it thinks."""


def words(tokens):
    """Prose that never repeats itself."""
    return "".join(f"w{number:x} " for number in range(tokens))[: 4 * tokens]


class Lifelike(Scripted):
    """The script gets each request with the Modelfile's SYSTEM and the options in effect filled in."""

    def __init__(self, script, version="0.24.0", **others):
        self.modelfiles, self.loaded, self.loads, self._loading = {}, {}, 0, threading.Lock()
        super().__init__(script, **others)
        self.version = version

    def deploy(self, name, system="", thinks=None, context=32_768, pace=1, **parameters):
        """`thinks` is "if asked", "always" or "in levels"."""
        self.modelfiles[name] = {"system": system, "thinks": thinks, "pace": pace, "options": parameters}
        levels = thinks == "in levels"
        self.models[name] = {
            "digest": hashlib.sha256(repr((name, self.modelfiles[name])).encode()).hexdigest(),
            "system": system,
            "parameters": "\n".join(f"{key:<30} {value:g}" for key, value in parameters.items()),
            "capabilities": ["completion", *(["thinking"] if thinks else [])],
            "details": {"family": "gptoss" if levels else "llama"},
            "model_info": {"general.architecture": "llama", "llama.context_length": context},
        }
        if thinks and self._from("0.34.1"):
            values = {"if asked": [False, True], "always": [True], "in levels": ["low", "medium", "high"]}
            self.models[name]["thinking"] = {
                "values": values[thinks],
                "default": "medium" if levels else True,
            }

    def answer(self, path, request):
        if path == "/api/ps":
            held = self.loaded.copy().items()
            return {"models": [{"name": f"{name}:latest", "context_length": how[0]} for name, how in held]}
        return super().answer(path, request)

    def chat(self, request):
        name = request["model"]
        own = self.modelfiles.get(name, {"system": "", "thinks": None, "pace": 1, "options": {}})
        if "typical_p" in request.get("options", {}) and self._from("0.34.1"):
            return 400, {"error": "typical_p is no longer supported"}
        if request.get("think") and not own["thinks"]:
            return 400, {"error": f'"{name}" does not support thinking'}
        defaults = _DEFAULTS | {"repeat_penalty": 1 if self._from("0.32.10") else 1.1}
        options, messages = defaults | own["options"] | request.get("options", {}), request["messages"]
        if own["system"] and messages[0]["role"] != "system":
            messages = [{"role": "system", "content": own["system"]}, *messages]
        most = self.models[name].get("model_info", {}).get("llama.context_length", 32_768)
        context, shifts = min(options["num_ctx"], most), request.get("shift", True)
        self._load(name, (context, shifts and self._from("0.30.0")))

        read = sum(len(message["content"]) // 4 + 4 for message in messages)
        if read >= context and request.get("truncate", True):
            messages, read = [{**messages[-1], "content": messages[-1]["content"][-context:]}], context // 4
        elif read >= context:
            newer = f"request ({read} tokens) exceeds the available context size ({context} tokens)"
            return 400, {
                "error": newer if self._from("0.30.0") else "the input length exceeds the context length"
            }
        thinks = bool(own["thinks"]) and (own["thinks"] != "if asked" or request.get("think") is not False)
        said = self.script(
            request
            | {"messages": messages, "options": options, "think": thinks and request.get("think", True)}
        )
        if not isinstance(said, str | Said):
            return said
        text, thinking = Said(said) if isinstance(said, str) else said
        if not (own["thinks"] and request.get("think") is False and not self._from("0.31.2")):
            text = constrained(text, request)
        room = options["num_predict"] if options["num_predict"] > 0 else 10 * context
        room = room if shifts else min(room, context - read)
        return self._written(text, words(thinking * thinks), room, read, "format" in request, own["pace"])

    def _written(self, text, trace, room, read, two_passes, pace):
        cut = len(trace + text) > 4 * room
        trace, text = trace[: 4 * room], text[: max(0, 4 * room - len(trace))]
        message = {"role": "assistant", "content": text} | ({"thinking": trace} if trace else {})
        if loop := re.search(r"(\S+ )\1{30}", text):
            if self._from("0.34.1"):
                return 500, {"error": "prediction aborted, token repeat limit reached"}
            return {"message": message | {"content": text[: loop.end()]}, "done": False}
        whole = -(-len(trace + text) // 4)
        counted = -(-len(text) // 4) if two_passes and text else whole
        nanoseconds = int(1e9 * _SECONDS_PER_TOKEN * pace)
        return reply(
            text,
            message=message,
            done_reason="length" if cut else "stop",
            prompt_eval_count=read,
            prompt_eval_duration=0,
            eval_count=counted,
            eval_duration=counted * nanoseconds,
            total_duration=whole * nanoseconds,
        )

    def _load(self, name, how):
        with self._loading:
            self.loads += self.loaded.get(name) != how
            self.loaded[name] = how

    def _from(self, version):
        return release(self.version) >= release(version)
