from appliance.governance import approvals
from appliance.web.operation import Operation

OPERATIONS = (
    Operation("GET", "/approvals", "viewer", approvals.listed),
    Operation("GET", "/approvals/{approval_id}", "viewer", approvals.shown),
    Operation("GET", "/approvals/{approval_id}/allowed", "viewer", approvals.may_approve),
    Operation("POST", "/approvals/{approval_id}/approve", "approver", approvals.approve),
    Operation("POST", "/approvals/{approval_id}/reject", "approver", approvals.reject),
)
