"""Running the program in `infra/` through Pulumi's Automation API."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.assets import asset
from appliance.system.extras import missing_extra

if TYPE_CHECKING:
    from pulumi.automation import Stack

OLDEST_CLI = "3.253.0"
CLI_ADVICE = f"Install Pulumi's CLI, version {OLDEST_CLI} or later."


def select(path: Path, name: str) -> "Stack":
    """The stack that `pulumi up` made from this cluster.yaml."""
    try:
        from pulumi import automation
        from semver import VersionInfo
    except ImportError:
        raise missing_extra("infra", "Pulumi") from None
    if not shutil.which("pulumi"):
        raise BadInput(f"The pulumi command is not on the PATH. {CLI_ADVICE}")
    settings = {"APPLIANCE_CLUSTER": str(path), "PULUMI_PYTHON_CMD": sys.executable}
    if not {"PULUMI_CONFIG_PASSPHRASE", "PULUMI_CONFIG_PASSPHRASE_FILE"} & os.environ.keys():
        # The state holds no secret.
        settings["PULUMI_CONFIG_PASSPHRASE"] = ""
    try:
        command = automation.PulumiCommand(version=VersionInfo.parse(OLDEST_CLI))
        options = automation.LocalWorkspaceOptions(env_vars=settings, pulumi_command=command)
        return automation.select_stack(name, work_dir=str(asset("infra")), opts=options)
    except automation.StackNotFoundError:
        raise BadInput(
            f'Pulumi has no stack "{name}" for this user. Run `pulumi up` in {asset("infra")} first, '
            "or set PULUMI_BACKEND_URL to where its state is."
        ) from None
    except (automation.CommandError, automation.InvalidVersionError) as error:
        raise ApplianceError(f"Pulumi does not start. Mend what it reports:\n{str(error).strip()}") from None


def update(stack: "Stack", guests: Sequence[str], say: Callable[[str], None]) -> None:
    """Create or delete these guests with their firewalls. No other edit of the file is applied."""
    from pulumi import automation

    try:
        # Without the refresh, a guest that was deleted in Proxmox would still be there for Pulumi.
        stack.up(
            # A stack from 0.1.0 lacks the zone's component.
            target=[*targets(guests), "**:Zone::sandbox"],
            # The refresh does not notice that a guest's firewall options went with it.
            replace=[f"**::{name}-firewall" for name in guests],
            refresh=True,
            on_output=say,
            on_error=say,
            color="never",
            show_secrets=False,
        )
    except automation.CommandError as error:
        if isinstance(error, automation.ConcurrentUpdateError):
            raise ApplianceError(
                "Another update holds Pulumi's stack. If it was killed, run `pulumi cancel` in "
                f"{asset('infra')}. Then run this again."
            ) from None
        raise ApplianceError("Pulumi failed. Mend what it reports above, and run this again.") from None


def targets(guests: Sequence[str]) -> list[str]:
    """Patterns, since Pulumi refuses the exact name of what an earlier try has already deleted."""
    return [pattern for name in guests for pattern in (f"**::{name}", f"**::{name}-*")]
