"""What a worker has learnt about the room that each model needs on each set. It outlasts a job."""

from collections.abc import Hashable

from appliance.evalsets.bundle import BundleReader
from appliance.evalsets.item import Item
from appliance.ollama.room import Room, text_tokens
from appliance.schema.candidate import Options
from appliance.schema.job import Job, Pin


class Rooms:
    def __init__(self) -> None:
        self._rooms: dict[Hashable, Room] = {}
        self._longest: dict[str, int] = {}

    def of(self, job: Job, model: Pin, own: Options, apart: bool = False) -> Room:
        """Shared by the requests that have the same limits of their own. A room `apart` teaches no other."""
        key = (job.bundle.manifest.file_digest, model.digest, own.num_ctx, own.max_tokens, apart)
        return self._rooms.setdefault(key, Room(model, own))

    def longest(self, reader: BundleReader) -> int:
        """The tokens of a set's longest item."""
        if (key := reader.manifest.file_digest) not in self._longest:
            self._longest[key] = max(map(own_tokens, reader))
        return self._longest[key]


def own_tokens(item: Item) -> int:
    return text_tokens("\n".join((*item.parts, *item.choices)) + item.tools)
