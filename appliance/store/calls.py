"""Work that handles items runs on the caller's host. It reaches the store's host through a `Call`."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from appliance.schema.job import Bundle, Job, Vectors
from appliance.schema.person import Person
from appliance.store.locations import CLIENT_GRANT_SECONDS
from appliance.store.objects import dataset_key
from appliance.store.store import Store

Result = TypeVar("Result")


class Call(Protocol):
    def __call__(self, function: Callable[..., Result], /, **arguments: Any) -> Result:
        """Run `function(store, person, **arguments)` wherever the store is."""


def direct(store: Store, person: Person) -> Call:
    def call(function: Callable[..., Result], /, **arguments: Any) -> Result:
        return function(store, person, **arguments)

    return call


def for_caller(store: Store, job: Job) -> Job:
    """The job as a person's client may have it: it can read each bundle that it names, and write nothing."""

    def granted(bundle: Bundle) -> Bundle:
        location = store.objects.download_grant(dataset_key(bundle.manifest), 4 * CLIENT_GRANT_SECONDS)
        return bundle.model_copy(update={"location": location})

    corpora = {name: granted(corpus) for name, corpus in job.corpora.items()}
    vectors = {name: Vectors(read=kept.read, write=None) for name, kept in job.vectors.items()}
    unseen = tuple(map(granted, job.unseen))
    return job.model_copy(
        update={
            "bundle": granted(job.bundle),
            "corpora": corpora,
            "unseen": unseen,
            "uploads": {},
            "vectors": vectors,
        }
    )
