"""`pulumi up`: everything that `cluster.yaml` asks of Proxmox."""

import pulumi
from topology import declare

from appliance.cluster.topology import description
from appliance.schema.errors import ApplianceError

try:
    declare(description.load(description.locate()))
except ApplianceError as error:
    raise pulumi.RunError(str(error)) from None
