"""Telling the webhook of new failures. The admin host posts them, so the orchestrator may be down."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import httpx

from appliance.cluster.doctor.diagnosis import Diagnosis
from appliance.cluster.site import Site
from appliance.schema.base import Frozen
from appliance.schema.errors import ApplianceError
from appliance.server.announcing import Event
from appliance.store import versioned
from appliance.system.files import write_whole
from appliance.web.webhook import Webhook


class _Told(Frozen):
    format: Literal[1] = 1
    failing: tuple[str, ...] = ()


def announce(site: Site, findings: Sequence[Diagnosis]) -> None:
    """A failure is told once, and again only after its check has passed. A check's detail is never sent."""
    if not (hook := site.cluster.webhook):
        return
    path = site.folder / "doctor.json"
    told = set(
        versioned.read(_Told, path.read_bytes(), str(path), "Delete it.").failing if path.exists() else ()
    )
    failed, passed = (
        {f"{one.host}: {one.check}" for one in findings if one.result == result}
        for result in ("failed", "ok")
    )
    if new := ", ".join(sorted(failed - told)):
        event = Event(
            event="doctor.failed",
            text=f"Cluster {site.cluster.name} now fails these checks: {new}. Run `appliance doctor`.",
            page="/console/workers",
            facts={"cluster": site.cluster.name, "checks": new},
        )
        authority = hook.ca_file and str(site.path.parent / hook.ca_file)
        webhook = Webhook(hook.url, site.vault.lasting_password("webhook"), site.url, authority)
        try:
            webhook.send(f"doctor/{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}", event)
        except httpx.HTTPError as error:
            # Its text would quote the URL, which may be a credential.
            raise ApplianceError(
                f"The webhook at {hook.host} did not take the news ({type(error).__name__}). "
                "Check that this machine reaches it. The next round tries again."
            ) from None
    write_whole(path, _Told(failing=tuple(sorted((told - passed) | failed))).model_dump_json(indent=2))
