"""Where a use case runs: on this machine's store, or on the server that APPLIANCE_URL names."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from appliance.schema.person import Person
    from appliance.store.store import Store

Result = TypeVar("Result")

messages = logging.getLogger("appliance.messages")
"""What a person at a terminal is told on the way. Its level is INFO, so a program prints none of it."""


@contextmanager
def explaining() -> Iterator[None]:
    """A full disk or a database that is away becomes an `ApplianceError`, like every expected failure."""
    from appliance.schema.errors import ApplianceError, explained

    try:
        yield
    except ApplianceError:
        raise
    except OSError as error:
        raise ApplianceError(explained(error)) from error
    except Exception as error:
        from appliance.store.outages import is_outage

        if not is_outage(error):
            raise
        message = "The database does not answer. Check that it runs, and APPLIANCE_DATABASE_URL."
        raise ApplianceError(message) from None


def server_url() -> str | None:
    """None when standalone."""
    from appliance.settings import settings

    if not (given := settings().url):
        return None
    from appliance.web.client import normal_url

    return normal_url(given)


def own_store() -> "Store | None":
    """The store that a file written here must stay out of. None where that is the server's."""
    return None if server_url() else local_store()


def call(function: Callable[..., Result], /, **arguments: Any) -> Result:
    """Run a use case of the API's table. `store`, `person` and `now` are supplied wherever it runs."""
    if server_url():
        return call_server(function, **arguments)
    from appliance.accounts.local_user import local_person
    from appliance.web.operation import supplied

    store = local_store()
    on_offer: dict[str, Any] = {"store": store, "now": datetime.now(UTC)}
    # Naming the person reads the policy, and an audit must work where that is damaged.
    if "person" in function.__annotations__:
        on_offer["person"] = local_person(store)
    return function(**supplied(function, on_offer), **arguments)


def call_server(function: Callable[..., Result], /, **arguments: Any) -> Result:
    """Run a use case that has no meaning without a server, such as one that takes its `dispatcher`."""
    from appliance.web.client import Client

    return Client(required_url()).call(function, **arguments)


def required_url() -> str:
    from appliance.schema.errors import BadInput

    if url := server_url():
        return url
    raise BadInput("This command talks to a server. Set APPLIANCE_URL to the address of `appliance serve`.")


def opened() -> "tuple[Store, Person]":
    """This machine's store and user, for work that cannot go through a server."""
    from appliance.accounts.local_user import local_person

    store = local_store()
    return store, local_person(store)


def local_store() -> "Store":
    """This machine's store, after its upkeep."""
    from appliance.governance.upkeep import keep_up

    store = untouched_store()
    for message in keep_up(store, datetime.now(UTC)):
        messages.info(message)
    return store


def untouched_store() -> "Store":
    from appliance.schema.errors import BadInput
    from appliance.store.settings import configured_store

    if server_url():
        raise BadInput(
            "This command works on this machine's own store, not through a server. Unset APPLIANCE_URL."
        )
    return configured_store()
