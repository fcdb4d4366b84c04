"""Runs one of `appliance.cluster.operations.steps` on the admin host."""

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    _requires_connection = False
    _supports_check_mode = True

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        from appliance.cluster.operations.steps import STEPS
        from appliance.cluster.site import Site
        from appliance.schema.errors import ApplianceError

        arguments = dict(self._task.args)
        name = arguments.pop("step")
        if self._task.check_mode and name != "payload":
            return {"skipped": True}
        try:
            return {"changed": False} | STEPS[name](Site(Path(task_vars["cluster_file"])), **arguments)
        except ApplianceError as error:
            return {"failed": True, "msg": str(error)}
