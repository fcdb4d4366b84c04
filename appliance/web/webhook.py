"""Posting events to the one address that the server's environment names. No user can set it."""

import hashlib
import hmac
import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import httpx

from appliance.server.announcing import Event, announce
from appliance.settings import settings
from appliance.store.store import Store
from appliance.web.client import trust

EVERY_SECONDS = 10.0

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    """A chat service's is a credential."""
    secret: str = field(repr=False)
    console_url: str
    authority: str | None = None

    def send(self, event_id: str, event: Event) -> None:
        link = self.console_url + event.page if self.console_url else None
        text = f"{event.text} {link}" if link else event.text
        said = {"format": event.format, "id": event_id, "event": event.event, "text": text, "link": link}
        body, headers = json.dumps(said | event.facts).encode(), {"Content-Type": "application/json"}
        if self.secret:
            signature = hmac.new(self.secret.encode(), body, hashlib.sha256).hexdigest()
            headers["X-Appliance-Signature"] = f"sha256={signature}"
        verify = self.url.startswith("https:") and trust(self.authority)
        with (
            httpx.Client(timeout=10, trust_env=False, verify=verify) as http,
            http.stream("POST", self.url, content=body, headers=headers) as reply,
        ):
            reply.raise_for_status()


def configured_webhook() -> Webhook | None:
    given = settings()
    if not given.webhook_url:
        return None
    return Webhook(
        given.webhook_url, given.webhook_secret, given.public_url, given.webhook_ca_file or given.ca_file
    )


@contextmanager
def announcing(store: Store, webhook: Webhook | None) -> Iterator[None]:
    """While the block lasts, events are looked for and sent. What cannot be sent waits for the next round."""
    stopping = threading.Event()

    def keep_on(to: Webhook) -> None:
        complaint = ""
        while not stopping.is_set():
            try:
                announce(store, datetime.now(UTC), to.send)
                complaint = ""
            except Exception as error:
                refused = isinstance(error, httpx.HTTPStatusError) and f"HTTP {error.response.status_code}"
                if complaint != (complaint := refused or type(error).__name__):
                    _log.warning("The webhook is delayed (%s). Its events are kept.", complaint)
            stopping.wait(EVERY_SECONDS)

    if not webhook:
        yield
        return
    thread = threading.Thread(target=keep_on, args=(webhook,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        # An event that has been posted, and not yet noted, would be posted again by the next server.
        thread.join(EVERY_SECONDS + 10)
