import pytest

from appliance.ollama import client as client_module
from appliance.ollama.client import Allowance, Client
from appliance.ollama.pinning import confirm, pin
from appliance.ollama.wire import TooLong
from appliance.schema.candidate import Decoding
from appliance.schema.errors import BadInput, Refused
from appliance.schema.failure import Failed, Failure
from appliance.schema.tally import Fault
from support.scripted import Scripted, reply
from support.scripted_releases import RELEASES, Lifelike, Said

HELLO = [{"role": "user", "content": "Hello"}]
NO_MEMORY = (
    "CUDA error: out of memory",
    "out of device memory",
    "cudaMalloc failed",
    "hipMalloc failed",
    "failed to allocate buffer",
    "allocation failed",
    "not enough memory",
    "Insufficient Memory",
    "VK_ERROR_OUT_OF_DEVICE_MEMORY",
    "kIOGPUCommandBufferCallbackErrorOutOfMemory",
)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(client_module, "_PAUSES", (0, 0, 0))


@pytest.fixture(params=RELEASES)
def ollama(request):
    with Lifelike(lambda request: "Hi", version=request.param) as server:
        yield server


def ask(url, model="small", messages=HELLO, allowance=None, options=None, **decoding):
    with Client(url, allowance=allowance) as client:
        return client.chat(
            pin(url, model), messages, Decoding(**{"max_tokens": 8} | decoding), seed=3, **options or {}
        )


def test_only_the_options_that_are_set_are_sent(ollama):
    assert ask(ollama.url, top_p=0.5).text == "Hi"
    (request,) = ollama.chats
    assert request["options"] == {"top_p": 0.5, "seed": 3, "num_predict": 8}
    assert "think" not in request


def test_a_long_prompt_is_refused_and_never_cut(ollama):
    assert (
        ask(ollama.url, messages=[{"role": "user", "content": "word " * 6000}]).fault
        is Fault.CONTEXT_OVERFLOW
    )


def test_a_model_that_a_plain_client_has_loaded_stays_loaded(ollama):
    ollama.answer("/api/chat", {"model": "small", "messages": HELLO})
    ask(ollama.url)
    assert ollama.loads == 1


def test_a_loop_is_the_candidates_fault_and_is_not_asked_again(ollama):
    ollama.script = lambda request: "no " * 40
    assert ask(ollama.url, max_tokens=99).fault is Fault.REPETITION
    assert len(ollama.chats) == 1


def test_thinking_under_a_schema_is_counted(ollama):
    ollama.deploy("small", thinks="if asked")
    ollama.script = lambda request: Said("yes", thinking=400)
    free, held = (ask(ollama.url, max_tokens=999, options={"schema": s}) for s in (None, {"type": "string"}))
    assert held.tokens == pytest.approx(free.tokens, rel=0.1)
    assert held.seconds == pytest.approx(free.seconds, rel=0.1)


def test_a_pin_holds_the_model_as_it_is_deployed(ollama):
    ollama.deploy("small", system="Be brief.", temperature=0.6, num_ctx=1_000_000, thinks="in levels")
    pinned = pin(ollama.url, "small")
    assert (pinned.system, pinned.parameters) == ("Be brief.", (("num_ctx", 1_000_000), ("temperature", 0.6)))
    assert (pinned.think_values, pinned.think_default) == (("low", "medium", "high"), "medium")


@pytest.mark.parametrize(
    ("name", "query", "document"),
    [
        ("nomic-embed-text:v1.5", "search_query: ", "search_document: "),
        ("someone/multilingual-e5-large:f16", "query: ", "passage: "),
        ("qwen3-embedding:0.6b", "Instruct: ", ""),
        ("all-minilm", "", ""),
    ],
)
def test_an_embedder_is_known_by_its_name_or_by_that_of_its_parent(scripted, name, query, document):
    scripted.models |= {name: {"digest": "1"}, "ours": {"digest": "2", "details": {"parent_model": name}}}
    for model in (name, "ours"):
        asking, stating = pin(scripted.url, model).prefixes
        assert (asking[: len(query) or None], stating) == (query, document)


def test_the_models_own_stop_strings_survive_ours(scripted):
    scripted.script = lambda request: "Hi"
    scripted.models["small"]["parameters"] = 'stop    "<|end|>"\ntemperature 0.6\nstop "\\x00\\n"'
    ask(scripted.url, stop=("Q:",))
    assert scripted.chats[0]["options"]["stop"] == ["<|end|>", "\0\n", "Q:"]


def test_stop_strings_do_not_fire_inside_a_thinking_trace(scripted):
    scripted.models["small"]["capabilities"] = ["completion", "thinking"]
    scripted.script = lambda request: reply("<think>Q: hm</think>\n\n7 Q: more", done_reason="length")
    answer = ask(scripted.url, stop=("Q:", "\n"), think=True)
    assert "stop" not in scripted.chats[0]["options"]
    assert (answer.text, answer.fault) == ("<think>Q: hm</think>\n\n7 ", None)


@pytest.mark.parametrize(
    ("said", "fault"),
    [
        (reply("billing and", done_reason="length"), Fault.TOKEN_CAP),
        ({"message": {"content": "no " * 31}, "done": False}, Fault.REPETITION),
        ({"message": {"content": "Well, " + "no no\nno  " * 11}, "done": False}, Fault.REPETITION),
        ({"message": {"content": "{" + " \n\t\t \n " * 9}, "done": False}, Fault.REPETITION),
        ({"message": {"content": "", "thinking": "hm" * 31}, "done": False}, Fault.REPETITION),
        ((500, {"error": "input exceeds the model's maximum context length"}), Fault.CONTEXT_OVERFLOW),
        ((400, {"error": "the input length exceeds the context length"}), Fault.CONTEXT_OVERFLOW),
    ],
)
def test_a_candidates_own_failure_has_its_code_and_a_cost(scripted, said, fault):
    scripted.script = lambda request: said
    answer = ask(scripted.url)
    assert answer.fault is fault
    assert answer.tokens > 0


@pytest.mark.parametrize(
    ("said", "failure", "tries"),
    [
        ((500, {"error": "SECRET"}), Failure.SERVER_ERROR, 4),
        ((200, {"error": "SECRET"}), Failure.SERVER_ERROR, 4),
        ((503, {"error": "SECRET"}), Failure.BUSY, 4),
        ((200, b"<html>SECRET"), Failure.BAD_REPLY, 4),
        ((307, {}), Failure.BAD_REPLY, 4),
        ((404, {"error": "SECRET"}), Failure.MODEL_MISSING, 1),
        ((400, {"error": "SECRET"}), Failure.REJECTED, 1),
        ((500, {"error": "model requires more system memory"}), Failure.OUT_OF_MEMORY, 1),
        ({"message": {"content": ""}, "done": False}, Failure.UNFINISHED, 4),
        ({"message": {"content": "---------- The SECRET lab"}, "done": False}, Failure.UNFINISHED, 4),
        *(
            ((500, {"error": f"llama-server has terminated: {phrase}"}), Failure.OUT_OF_MEMORY, 1)
            for phrase in NO_MEMORY
        ),
        (reply("", done_reason="load"), Failure.BAD_REPLY, 1),
        (reply("SECRET", remote_host="https://elsewhere"), Failure.MODEL_CHANGED, 1),
    ],
)
def test_the_systems_failure_is_a_code_without_the_servers_words(scripted, said, failure, tries):
    scripted.script = lambda request: said
    with pytest.raises(Failed) as raised:
        ask(scripted.url)
    assert (str(raised.value), len(scripted.chats)) == (failure, tries)


def test_a_passing_failure_is_retried_and_only_inference_is_counted(scripted):
    answers = iter([(503, {}), (500, {"error": "x"}), "fine"])
    scripted.script = lambda request: next(answers)
    allowance = Allowance()
    assert ask(scripted.url, allowance=allowance).text == "fine"
    assert (allowance.spent, allowance.unserved) == (2, 1)


def test_only_requests_that_were_served_use_up_the_allowance(scripted):
    answers, allowance = iter([(500, {"error": "x"}), (500, {"error": "x"}), "fine"]), Allowance(1)
    scripted.script = lambda request: next(answers)
    assert ask(scripted.url, allowance=allowance).text == "fine"
    with pytest.raises(Failed, match="over_budget"):
        ask(scripted.url, allowance=allowance)
    assert len(scripted.chats) == 3


def test_a_proxy_in_the_environment_gets_nothing(scripted, monkeypatch):
    scripted.script = lambda request: "direct"
    with Scripted(lambda request: "proxied") as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("NO_PROXY", "")
        assert ask(scripted.url).text == "direct"


@pytest.mark.parametrize("name", ["big:cloud", "big:120b-cloud", "BIG:Cloud", "innocent"])
def test_cloud_models_are_refused(scripted, name):
    scripted.models["innocent"] = {"digest": "1", "remote_host": "https://elsewhere"}
    with pytest.raises(Refused, match="off site"):
        pin(scripted.url, name)


def test_a_missing_model_gets_its_near_miss(scripted):
    with pytest.raises(BadInput, match='Did you mean "small:latest"'):
        pin(scripted.url, "smal:latest")


def test_an_ollama_that_would_cut_prompts_silently_is_refused(scripted):
    scripted.version = "0.9.6"
    with pytest.raises(BadInput, match="Upgrade"):
        pin(scripted.url, "small")


def test_a_replaced_model_fails_its_pin(scripted):
    pinned = pin(scripted.url, "small")
    scripted.models["small"]["digest"] = "other"
    with Client(scripted.url) as client, pytest.raises(Failed, match="model_changed"):
        confirm(client, pinned)


@pytest.mark.ollama
def test_real_ollama_reports_each_fault_as_we_expect(real_ollama, chat_model, embed_model):
    long = [{"role": "user", "content": "word " * 6000}]
    assert ask(real_ollama, chat_model, long, num_ctx=4096).fault is Fault.CONTEXT_OVERFLOW
    story = [{"role": "user", "content": "Tell me a long story."}]
    capped = ask(real_ollama, chat_model, story, max_tokens=1, options={"alternatives": 20})
    assert capped.fault is Fault.TOKEN_CAP
    assert len(capped.alternatives[0]) == 20
    looping = {"schema": {"type": "string", "pattern": "^7{300}$"}}
    assert ask(real_ollama, chat_model, max_tokens=400, options=looping).fault is Fault.REPETITION
    with Client(real_ollama) as client, pytest.raises(TooLong):
        client.embed(pin(real_ollama, embed_model), ["word " * 2000], 512)
