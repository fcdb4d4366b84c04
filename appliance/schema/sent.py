"""What each model of a run is sent, and where each value comes from."""

import json
from typing import Literal

from appliance.schema.base import Frozen

Source = Literal["spec", "search", "Modelfile", "model", "benchmark", "appliance"]
"""`model` is a default that came with the model outside its Modelfile."""


class Setting(Frozen):
    name: str
    value: bool | int | float | str | tuple[str, ...]
    source: Source
    note: str = ""

    @property
    def shown(self) -> str:
        return json.dumps(self.value, ensure_ascii=False)


class Sent(Frozen):
    """An option that is not listed is not sent, so Ollama's own default applies."""

    role: str
    model: str
    settings: tuple[Setting, ...]
