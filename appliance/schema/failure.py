"""The system's failures. Unlike a candidate's faults they are never graded and never cached."""

from enum import StrEnum


class Failure(StrEnum):
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    BUSY = "busy"
    SERVER_ERROR = "server_error"
    UNFINISHED = "unfinished"
    BAD_REPLY = "bad_reply"
    DENIED = "denied"
    REJECTED = "rejected"
    NO_TOOLS = "no_tools"
    OUT_OF_MEMORY = "out_of_memory"
    MODEL_MISSING = "model_missing"
    MODEL_CHANGED = "model_changed"
    JUDGE_FAILED = "judge_failed"
    JUDGE_UNSOUND = "judge_unsound"
    SCORER_FAILED = "scorer_failed"
    BAD_SCORE = "bad_score"
    SANDBOX_BROKEN = "sandbox_broken"
    BUNDLE_DAMAGED = "bundle_damaged"
    STORAGE = "storage"
    OVER_BUDGET = "over_budget"
    WORKER_CRASHED = "worker_crashed"
    WORKER_LOST = "worker_lost"
    BAD_RESULT = "bad_result"
    OVERDUE = "overdue"
    PATH_REFUSED = "path_refused"

    @property
    def advice(self) -> str:
        return _ADVICE[self]


class Failed(Exception):
    """Carries a code and no text, because a server's error message can quote the prompt."""

    def __init__(self, failure: Failure, place: str | None = None) -> None:
        super().__init__(failure.value)
        self.failure, self.place = failure, place


_ADVICE = {
    Failure.UNREACHABLE: "the endpoint does not answer. Start Ollama there, or correct the URL",
    Failure.TIMEOUT: "a request got no reply in time. Raise resources.request_timeout_seconds",
    Failure.BUSY: "the endpoint's queue is full. Wait for its other work, or add an endpoint",
    Failure.SERVER_ERROR: "Ollama answers with a server error. Its own log gives the cause",
    Failure.UNFINISHED: "Ollama breaks off its replies. Its log gives the cause. A restart often helps",
    Failure.BAD_REPLY: "the reply is not Ollama's. Check that the URL is an Ollama server",
    Failure.DENIED: (
        "the endpoint denies access. Check the gateway or proxy before it. If that wants a token, "
        "run `appliance models token URL` on each machine that contacts it"
    ),
    Failure.REJECTED: "Ollama rejects this configuration. Check the decoding options against the model",
    Failure.NO_TOOLS: "the model's template takes no tools. Choose one for which `ollama show` lists tools",
    Failure.OUT_OF_MEMORY: "the model does not fit in memory. Lower decoding.num_ctx, or free the GPU",
    Failure.MODEL_MISSING: "the model is no longer on the endpoint. Pull it again",
    Failure.MODEL_CHANGED: "the model's digest or Ollama's version changed during the run. Put it back",
    Failure.JUDGE_FAILED: "the judge gives no usable grade. Choose a stronger judge, or raise its num_ctx",
    Failure.JUDGE_UNSOUND: (
        "the judge cannot tell an item's own reference from an empty reply or from another item's reference, "
        "so its grades would mean nothing. Choose a stronger judge"
    ),
    Failure.SCORER_FAILED: (
        "the set's scorer raised an error or ran out of time. It must define score(reply, target, row), use "
        "the standard library alone, and cope with any reply. Mend it, and import the set under a new version"
    ),
    Failure.BAD_SCORE: (
        "the set's scorer must return a number from 0 to 1, or a dict of such numbers that always has the "
        "same keys. Mend it, and import the set under a new version"
    ),
    Failure.SANDBOX_BROKEN: "the sandbox does not start. Check that bubblewrap works for this user",
    Failure.BUNDLE_DAMAGED: "a bundle is missing or fails its digest. Run `appliance evalset verify`",
    Failure.STORAGE: "a worker cannot read or write the store. Check its free space",
    Failure.OVER_BUDGET: "retries used up resources.max_requests. Raise it and run the spec again",
    Failure.WORKER_CRASHED: "the worker hit a fault in the appliance. Please report the place in stderr.log",
    Failure.WORKER_LOST: "the worker died. Check the machine's free memory",
    Failure.BAD_RESULT: "a worker's result does not fit its job. Check that both run the same version",
    Failure.OVERDUE: "a job did not end by its deadline. Raise resources.request_timeout_seconds",
    Failure.PATH_REFUSED: "a cluster's workers need an object store. Set APPLIANCE_S3_URL for the server",
}
