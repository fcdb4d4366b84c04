"""`pulumi up`: everything that `cluster.yaml` asks of Proxmox."""

import pulumi
from topology import declare

from appliance.cluster.proxmox.stack import CLI_ADVICE, OLDEST_CLI
from appliance.cluster.topology import description
from appliance.schema.errors import ApplianceError

try:
    pulumi.require_pulumi_version(f">={OLDEST_CLI}")
except Exception:  # Pulumi raises no narrower kind.
    raise pulumi.RunError(f"This pulumi command is too old. {CLI_ADVICE}") from None
try:
    declare(description.load(description.locate()))
except ApplianceError as error:
    raise pulumi.RunError(str(error)) from None
