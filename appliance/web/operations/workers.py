from appliance.server import headcount, staffing
from appliance.web.operation import Operation

OPERATIONS = (
    Operation("GET", "/workers", "viewer", staffing.workers),
    Operation("GET", "/workers/headcount", "viewer", headcount.headcount),
    Operation("PUT", "/workers/headcount", "operator", headcount.set_headcount),
    Operation("POST", "/workers/sync", "admin", headcount.report_sync),
    Operation("POST", "/workers/{name}/drain", "admin", staffing.drain),
)
