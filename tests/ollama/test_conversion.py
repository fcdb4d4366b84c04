"""The GGUF that we write, run by real Ollama, against transformers on the same weights."""

import json
import os

import httpx
import numpy as np
import pytest

from appliance.ollama import hub
from appliance.ollama.loader import import_model

pytestmark = [
    pytest.mark.tune,
    pytest.mark.skipif(not os.environ.get("APPLIANCE_TEST_TUNE"), reason="needs torch: make test-tune"),
]

TEXT = "Order 1234567 isn't here.\n\nÜber 20 Tage später: where's my café's parcel, and   what's next? " * 3
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}%s"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SLOWED = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
KINDS = {
    "llama": {"rope_parameters": {"rope_type": "llama3", "original_max_position_embeddings": 32, **SLOWED}},
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {"head_dim": 64},
}


@pytest.fixture
def post(real_ollama):
    name = f"converted-{os.getpid()}"
    with httpx.Client(base_url=real_ollama, timeout=300, trust_env=False) as http:

        def imported(folder, route, **body):
            import_model(real_ollama, folder, name, quantize="none", replace=True)
            return http.post(f"/api/{route}", json={"model": name, **body}).json()

        yield imported
        http.request("DELETE", "/api/delete", json={"model": name})


def made_up(kind, folder):
    """Random weights, with GPT-2's vocabulary under the family's own way of cutting words."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=50_304,
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=512,
        **{"bos_token_id": 50_256, "eos_token_id": 50_256, **KINDS[kind]},
    )
    model = transformers.AutoModelForCausalLM.from_config(config)
    for weight in model.parameters():
        weight.data += 0.15 * torch.randn_like(weight)
    model.bfloat16().save_pretrained(folder, max_shard_size="10MB")
    tokenizer = json.loads((hub.download("openai-community/gpt2") / "tokenizer.json").read_text())
    words = {"Regex": WORDS % ("{1,3}" if kind == "llama" else "")}
    steps = [
        {"type": "Split", "pattern": words, "behavior": "Isolated", "invert": False},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False},
    ]
    tokenizer["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


@pytest.mark.parametrize("source", [*KINDS, "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_a_converted_model_gives_the_next_tokens_their_probabilities(post, tmp_path, source):
    import tokenizers
    import torch
    import transformers

    folder = made_up(source, tmp_path) if source in KINDS else hub.download(source)
    ids = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).encode(TEXT.strip()).ids
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = model(torch.tensor([ids])).logits[0, -1].log_softmax(0).topk(5).values.tolist()

    options = {"temperature": 0, "num_predict": 1, "repeat_penalty": 1, "num_thread": 1}
    asked = {"raw": True, "stream": False, "logprobs": True, "top_logprobs": 5, "options": options}
    reply = post(folder, "generate", prompt=TEXT.strip(), **asked)

    assert reply["prompt_eval_count"] == len(ids)
    assert [one["logprob"] for one in reply["logprobs"][0]["top_logprobs"]] == pytest.approx(
        expected, abs=0.05
    )


def test_a_converted_embedder_gives_its_vectors(post):
    import transformers

    folder = hub.download("sentence-transformers/all-MiniLM-L6-v2")
    # Ollama 0.24 does not strip accents as BERT does, whoever converted the model.
    text = TEXT.encode("ascii", "ignore").decode()
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    mean = (
        transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0].mean(0).detach().numpy()
    )

    (vector,) = post(folder, "embed", input=text)["embeddings"]

    assert np.dot(vector, mean) / np.linalg.norm(mean) > 0.999
