from appliance.runs import records, submission
from appliance.runs.plan import allowlist
from appliance.web.operation import Operation

OPERATIONS = (
    Operation("GET", "/runs", "viewer", records.listed),
    Operation("POST", "/runs", "operator", submission.submit),
    Operation("POST", "/previews", "operator", submission.dry_run),
    Operation("GET", "/runs/{run_id}", "viewer", records.show),
    Operation("GET", "/runs/{run_id}/spec", "viewer", records.spec_text),
    Operation("GET", "/runs/{run_id}/news", "viewer", records.news),
    Operation("POST", "/runs/{run_id}/resume", "operator", submission.resume),
    Operation("POST", "/runs/{run_id}/approve", "approver", submission.approve_own),
    Operation("POST", "/runs/{run_id}/cancel", "operator", records.cancel),
    Operation("GET", "/models", "viewer", allowlist.models),
    Operation("GET", "/endpoints", "viewer", allowlist.endpoints),
)
