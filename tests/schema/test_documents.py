import pytest

from appliance.schema import documents
from appliance.schema.errors import BadInput
from appliance.schema.spec import Spec

SMALLEST = "model: ollama://qwen3:4b@http://gpu-1:11434/\nbenchmarks: [{id: tickets}]\n"


def parse(text, encoding="utf-8"):
    return documents.parse(Spec, text.encode(encoding), "spec.yaml")


@pytest.mark.parametrize("version", ["2025-12-01", "1.10", "007", "no"])
def test_an_unquoted_version_stays_as_typed(version):
    spec = parse(f"model: m\nbenchmarks: [{{id: t, dataset_version: {version}}}]")
    assert spec.benchmarks[0].dataset_version == version


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_reads_the_same_however_it_was_saved(encoding):
    spec = parse((SMALLEST + "prompt: {system: Café}\n").replace("\n", "\r\n"), encoding)
    assert (spec.prompt.system, spec.model.name, spec.model.endpoint) == (
        "Café",
        "qwen3:4b",
        "http://gpu-1:11434",
    )


def test_a_stored_spec_reads_back_equal():
    spec = parse(SMALLEST + "mode: v1\nchange: {retrieval: null}\ndecoding: {think: high}")
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


def test_weights_that_are_left_out_are_zero():
    assert parse(SMALLEST).search.scorer.weights.quality == 1
    assert parse(SMALLEST + "search: {scorer: {weights: {cost: -1}}}").search.scorer.weights.quality == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("decoding: {temprature: 1}", 'unknown key "decoding.temprature". Did you mean "temperature"?'),
        ("prompt: {template: hello}", "must hold {input}"),
        ("prompt:\n  template: {input}", "Put it in quotes"),
        ("model: other", '"model" is given twice'),
        ("seeds: 3", "must be a list"),
        ("decoding: {temperature: .nan}", "decoding.temperature"),
        ("run_id: ../up", "letters, digits"),
        ("change: {model: a}", "change is for mode: v1"),
        ("mode: v1\nchange: {model: a, decoding: {}}", "exactly one"),
        ("endpoints: ['http://me:secret@gpu']", "user name or password"),
        ("endpoints: [gpu-2]", "an endpoint is a URL"),
        ("mode:\u00a0v1\nseeds: [1]", "Line 3 has a no-break space"),
        ("a: [b", "not valid YAML at line"),
        ("a: " + "[" * 100_000, "nests deeper"),
        ("a: &a [*a]", "expands past"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "expands past",
        ),
        ("#" * 2**20, "larger than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_fix(text, message):
    with pytest.raises(BadInput) as raised:
        parse(SMALLEST + text)
    assert message in str(raised.value)


def test_a_spec_copied_with_its_code_fence_is_told_so():
    with pytest.raises(BadInput, match="Take out the lines with ```"):
        parse(f"```yaml\n{SMALLEST}```\n")
