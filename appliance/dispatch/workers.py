"""What the dispatcher needs from a set of workers, wherever they run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from appliance.schema.job import AnyJob

Presence = Literal["ready", "busy", "connecting", "stopping", "lost"]
"""`busy` is with a job that nobody wants any more."""

Rejection = Literal["forged", "oversized", "unfitting", "duplicate"]
"""`duplicate` is any result that no job waits for: a second copy, or one from before a restart."""


@dataclass(frozen=True)
class Delivered:
    """A worker's message, not yet checked."""

    worker: str
    message: bytes = field(repr=False)


@dataclass(frozen=True)
class Advanced:
    """How many items of its job a worker says that it has answered. It only moves the progress bar."""

    worker: str
    job_id: str
    answered: int


@dataclass(frozen=True)
class Lost:
    """If this job's result has not come, it never will."""

    worker: str
    job_id: str
    outage: bool = False
    """The broker was away meanwhile, so neither the job nor the worker is to blame."""


@dataclass(frozen=True)
class Dropped:
    """A message was thrown away on arrival."""

    reason: Rejection


Event = Advanced | Delivered | Lost | Dropped


class Workers(Protocol):
    alike: bool
    """Whether they share one machine, so that a job which fails on one would fare no better on another."""

    def open(self, notify: Callable[[Event], None]) -> None:
        """Start. `notify` may be called from any thread."""

    def names(self) -> Sequence[str]:
        """The workers that take jobs now, busy or not."""

    def known(self) -> Mapping[str, Presence]:
        """The workers that are worth listing."""

    def key(self, worker: str) -> str | None:
        """The public key that the worker's results must carry. None where the channel proves the sender."""

    def send(self, worker: str, job: AnyJob) -> None:
        """Hand over a job, in place of any earlier one. If that fails, the job is reported as lost."""

    def abort(self, worker: str, job_id: str) -> None:
        """Stop the job's requests. A result or a loss is still reported."""

    def close(self) -> None: ...
