import threading

import pytest

from appliance.ollama.pinning import pin
from appliance.worker.grading import arms
from appliance.worker.worker import Worker
from support import jobs
from support.scripted import Scripted


@pytest.mark.parametrize(("on_gpu", "overtaking"), [(0, 1), (10**9, 4)])
def test_requests_go_in_pairs_to_a_model_on_the_cpu_alone(scripted, tmp_path, on_gpu, overtaking):
    first, last, seen = threading.Lock(), threading.Event(), []

    def script(request):
        if first.acquire(blocking=False):
            last.wait(60)
            threading.Event().wait(0.2)
            seen.append(len(scripted.chats) - 1)
        elif len(scripted.chats) > overtaking:
            last.set()
        return "yes"

    scripted.script, scripted.models["small"]["size_vram"] = script, on_gpu
    job = jobs.job(jobs.bundle(tmp_path), scripted.url, pin(scripted.url, "small"))
    assert len(Worker().with_bench(job, arms)[0].answers) == 5
    assert seen == [overtaking]


def test_a_judge_on_other_endpoints_is_asked_at_one_that_lives(scripted, tmp_path):
    scripted.script = lambda request: "yes"
    with Scripted() as dead, Scripted(lambda request: '{"verdict": "correct"}') as bench:
        dead.stop()
        judge = pin(bench.url, "large").model_copy(update={"endpoints": (dead.url, bench.url)})
        bundle = jobs.bundle(tmp_path, task="judge")
        done = (
            Worker()
            .with_bench(jobs.job(bundle, scripted.url, pin(scripted.url, "small"), judge=judge), arms)[0]
            .answers
        )
    assert [answer.grade.scores[0] for answer in done] == [1] * 5
