import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.dispatch.checking import authentic, fits
from appliance.schema.failure import Failure
from support import jobs
from support.leaks import PLANTED


@pytest.mark.parametrize(("place", "fitting"), [("worker/worker.py:7", True), (f"{PLANTED}.py:7", False)])
def test_the_place_of_a_crash_cannot_carry_text(words, place, fitting):
    job = jobs.job(words)
    message = jobs.signed(Ed25519PrivateKey.generate(), job, Failure.WORKER_CRASHED, place=place)
    assert fits(authentic(message, None), job) is fitting
