from appliance.results import artifacts, wrong_answers
from appliance.runs.publish import winner
from appliance.web.operation import Operation

# Which roles may read a set's items is for its manifest to say, and each use case asks it.
OPERATIONS = (
    Operation("POST", "/runs/{run_id}/files", "viewer", artifacts.file_locations),
    Operation("POST", "/runs/{run_id}/pack", "viewer", artifacts.offer_pack),
    Operation("POST", "/runs/{run_id}/snippets", "viewer", wrong_answers.snippet_files),
    Operation("POST", "/runs/{run_id}/inspection", "viewer", wrong_answers.inspection),
    Operation("POST", "/runs/{run_id}/winner", "viewer", winner.draft),
)
