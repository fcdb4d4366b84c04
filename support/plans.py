"""Plans from spec files, for tests and benchmarks that carry a run out in their own process."""

from appliance.runs.submission import Submission, planned


def plan_file(store, person, path):
    return planned(store, person, Submission(spec=path.read_text()))
