from appliance.agents import planners, tuning
from appliance.web.operation import Operation

OPERATIONS = (
    Operation("GET", "/planners", "viewer", planners.listed),
    Operation("POST", "/planners", "operator", tuning.begin),
    Operation("POST", "/planners/{version}/trial", "operator", tuning.trial),
    Operation("POST", "/planners/{version}/approve", "approver", planners.approve),
    Operation("POST", "/planners/{version}/reject", "approver", planners.reject),
)
