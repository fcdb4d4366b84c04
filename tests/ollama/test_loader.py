import json
import secrets

import httpx
import numpy as np
import pytest
from safetensors.numpy import save_file

from appliance.ollama import hub, starter
from appliance.ollama.checkpoint import read_checkpoint
from appliance.ollama.library import held_model
from appliance.ollama.loader import import_model
from appliance.schema.errors import BadInput

TURNS = [("system", "Label it."), ("user", "a {{b}}"), ("assistant", "x"), ("user", "c")]


def ask(endpoint, model, turns, **body):
    messages = [{"role": role, "content": content} for role, content in turns]
    body = {"model": model, "messages": messages, "stream": False, **body}
    return httpx.post(f"{endpoint}/api/chat", json=body, timeout=120, trust_env=False).json()


def prompt_of(endpoint, model, turns):
    return ask(endpoint, model, turns, _debug_render_only=True)["_debug_info"]["rendered_template"]


@pytest.fixture
def name(real_ollama):
    chosen = f"test-{secrets.token_hex(4)}"
    yield chosen
    httpx.request("DELETE", f"{real_ollama}/api/delete", json={"model": chosen}, trust_env=False)


@pytest.fixture
def tiny(tmp_path):
    """A GPT-2 folder whose model says nothing but line breaks."""
    width, folder = 32, tmp_path / "Tiny GPT"
    folder.mkdir()
    tokens = ["Ċ", "Ġ", "ĊĊ", *map(chr, range(33, 127)), "<|endoftext|>"]
    shapes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    weights = {"wte.weight": np.eye(len(tokens), width), "wpe.weight": np.zeros((128, width))}
    for layer, (inputs, outputs) in shapes.items():
        weights[f"h.0.{layer}.weight"] = np.zeros((inputs * width, outputs * width))
        weights[f"h.0.{layer}.bias"] = np.zeros(outputs * width)
    for norm in ("h.0.ln_1", "h.0.ln_2", "ln_f"):
        weights |= {f"{norm}.weight": np.zeros(width), f"{norm}.bias": np.eye(width)[0]}
    save_file({key: value.astype(np.float32) for key, value in weights.items()}, folder / "model.safetensors")
    config = {"model_type": "gpt2", "n_layer": 1, "n_positions": 128, "n_embd": width, "n_head": 1}
    config |= {"layer_norm_epsilon": 1e-5, "eos_token_id": len(tokens) - 1, "vocab_size": len(tokens)}
    (folder / "config.json").write_text(json.dumps(config))
    model = {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": [["Ċ", "Ċ"]]}
    (folder / "tokenizer.json").write_text(
        json.dumps({"model": model, "pre_tokenizer": {"type": "ByteLevel"}, "added_tokens": []})
    )
    return folder


def test_the_starter_chat_model_gets_its_makers_prompt_format(real_ollama, chat_model):
    if chat_model == "gpt2":
        pytest.skip("SmolLM2 could not be downloaded")
    assert prompt_of(real_ollama, chat_model, TURNS) == (
        "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in TURNS) + "<|im_start|>assistant\n"
    )
    reply = ask(
        real_ollama,
        chat_model,
        [("user", "What is the capital of France?")],
        options={"temperature": 0, "num_predict": 10},
    )
    assert "Paris" in reply["message"]["content"]


def test_the_starter_embedder_puts_like_with_like(real_ollama, embed_model):
    body = {
        "model": embed_model,
        "input": ["my bike was stolen", "a thief took my bicycle", "invoice, please"],
    }
    reply = httpx.post(f"{real_ollama}/api/embed", json=body, timeout=120, trust_env=False)
    first, alike, unlike = np.array(reply.json()["embeddings"])

    assert first @ alike > 0.7 > 0.3 > first @ unlike


def test_gpt2_continues_a_pattern_and_stops_at_the_lines_end(real_ollama, tiny, name):
    import_model(real_ollama, tiny, name)

    assert (
        prompt_of(real_ollama, name, TURNS) == "Label it.\n\nInput: a {{b}}\nOutput: x\n\nInput: c\nOutput:"
    )
    reply = ask(real_ollama, name, TURNS, options={"temperature": 0, "stop": [], "num_predict": 5})
    assert reply["done_reason"] == "stop"
    assert held_model(real_ollama, name).quantization == "Q8_0"


def test_a_gguf_file_is_imported_once_and_never_over_another_model(real_ollama, tiny, name, tmp_path):
    file = read_checkpoint(tiny, tmp_path).files["model.gguf"]
    import_model(real_ollama, file, name, quantize="none")
    first, said = held_model(real_ollama, name), []

    assert import_model(real_ollama, file, name, quantize="none", say=said.append) == name
    with pytest.raises(BadInput, match="--replace"):
        import_model(real_ollama, tiny, name)
    assert (held_model(real_ollama, name), said) == (first, [])

    import_model(real_ollama, tiny, name, replace=True)
    assert held_model(real_ollama, name).digest != first.digest


def test_a_model_that_neither_we_nor_ollama_can_convert_is_refused(real_ollama, tiny, name):
    (tiny / "config.json").write_text('{"architectures": ["T5ForConditionalGeneration"]}')

    with pytest.raises(BadInput, match=r"ollama pull.*GGUF"):
        import_model(real_ollama, tiny, name)
    assert held_model(real_ollama, name) is None


def test_what_a_current_ollama_no_longer_does_is_refused_before_the_upload(scripted, tiny):
    scripted.version = "0.34.1"
    with pytest.raises(BadInput, match=r"0\.34\.1 neither.*llama-quantize"):
        import_model(scripted.url, tiny, quantize="q4_K_M")
    (tiny / "config.json").write_text('{"model_type": "gemma3"}')
    with pytest.raises(BadInput, match=r"0\.34\.1 neither.*ollama pull"):
        import_model(scripted.url, tiny, quantize="none")


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("model.safetensors", None, "no .safetensors file"),
        ("model.safetensors", "version https://git-lfs", "Git LFS pointer"),
        ("config.json", None, "no config.json"),
        ("config.json", "[" * 100_000, "no JSON object"),
        ("config.json", '{"model_type": "gpt2"}', "not the model that its config.json describes"),
        ("config.json", '{"architectures": ["BertModel"]}', "sentence-transformers"),
        ("tokenizer.json", None, "no tokenizer.json"),
    ],
    ids=range(7),
)
def test_a_broken_folder_is_refused_with_the_cause(tiny, tmp_path, file, content, words):
    (tiny / file).unlink()
    if content:
        (tiny / file).write_text(content)
    with pytest.raises(BadInput, match=words):
        read_checkpoint(tiny, tmp_path)


@pytest.mark.parametrize("kept", [0, 3, 30, 700, -100])
def test_a_gguf_file_that_is_cut_short_is_refused(tiny, tmp_path, kept):
    file = read_checkpoint(tiny, tmp_path).files["model.gguf"]
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(BadInput, match="not a whole GGUF"):
        read_checkpoint(file, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("llama3.2:3b",), "ollama pull"),
        (("models/absent.gguf",), "no file or folder"),
        (("a/b", "two words"), "--name"),
        (("a/b", "mine:cloud"), "--name"),
        (("a/b", "mine", "q3"), "q4_K_M"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(arguments, words):
    with pytest.raises(BadInput, match=words):
        import_model("unused", *arguments)


def test_the_starter_falls_back_to_gpt2_and_leaves_a_users_model_alone(monkeypatch):
    imported, said = [], []

    def load(endpoint, source, name, say):
        if "SmolLM2" in source:
            raise hub.Unavailable("404")
        imported.append(name)
        return name

    monkeypatch.setattr(starter, "import_model", load)
    monkeypatch.setattr(starter, "held_model", lambda endpoint, name: name == "all-minilm")

    assert starter.starter_models("unused", said.append) == ("gpt2", "all-minilm")
    assert imported == ["gpt2"]
    assert "GPT-2" in said[0]
