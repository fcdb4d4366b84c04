from appliance.results import comparing, estimating, first_request, history, judge_checks, reporting, trees
from appliance.runs import replication
from appliance.web.operation import Operation

OPERATIONS = (
    Operation("POST", "/estimates", "operator", estimating.estimate),
    Operation("POST", "/previews/request", "operator", first_request.first_job),
    Operation("POST", "/judges", "operator", judge_checks.judge_for),
    Operation("POST", "/judge-checks", "operator", judge_checks.record),
    Operation("GET", "/history/{evalset}", "viewer", history.history),
    Operation("GET", "/runs/{run_id}/brief", "viewer", reporting.brief),
    Operation("GET", "/runs/{run_id}/tree", "viewer", trees.tree),
    Operation("GET", "/runs/{run_id}/against/{other_id}", "viewer", comparing.contrast),
    Operation("GET", "/runs/{run_id}/replications", "viewer", replication.replications),
    Operation("POST", "/runs/{run_id}/replications", "operator", replication.replicate),
    Operation("POST", "/runs/{run_id}/report", "viewer", reporting.report),
    Operation("POST", "/runs/{run_id}/evidence", "viewer", reporting.evidence_pack),
)
