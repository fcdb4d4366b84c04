"""Training a LoRA adapter with DPO. It needs the `tune` extra."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

from appliance.agents.lessons import reply
from appliance.agents.tuned import Lesson
from appliance.schema.errors import ApplianceError, BadInput
from appliance.system.extras import missing_extra

_LAYERS = ["v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
_RANK = 8
_PAIRS_PER_STEP = 2


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers", "peft", "trl"))):
        raise missing_extra("tune", "Tuning")


def train(
    weights: Path,
    lessons: Sequence[Lesson],
    folder: Path,
    epochs: int,
    learning_rate: float,
    say: Callable[[str], None],
) -> tuple[float, ...]:
    """Write the safetensors at `weights` into `folder`, with an adapter merged in. Returns `Tuned.losses`."""
    # Neither library may call home: TRL reports each trainer that it builds.
    os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    import huggingface_hub.constants

    huggingface_hub.constants.HF_HUB_OFFLINE = huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    import datasets
    import peft
    import torch
    import transformers
    import trl

    datasets.disable_progress_bars()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(weights)
    if not tokenizer.chat_template:
        raise BadInput(f"{weights} has no chat template. Tune a model that was made for chat.")
    gpu = torch.cuda.is_available()
    narrow = torch.cuda.is_bf16_supported() if gpu else torch.ops.mkldnn._is_mkldnn_bf16_supported()
    model = transformers.AutoModelForCausalLM.from_pretrained(
        weights, dtype=torch.bfloat16 if narrow else torch.float32, use_safetensors=True
    )
    settings = trl.DPOConfig(
        output_dir=str(folder),
        num_train_epochs=epochs,
        learning_rate=learning_rate,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=_PAIRS_PER_STEP,
        activation_checkpointing=gpu,
        precompute_ref_log_probs=epochs > 1,
        max_length=None,
        use_cpu=not gpu,
        bf16=narrow,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = trl.DPOTrainer(
        model,
        args=settings,
        train_dataset=datasets.Dataset.from_list([_example(lesson) for lesson in lessons]),
        processing_class=tokenizer,
        peft_config=peft.LoraConfig(
            r=_RANK, lora_alpha=2 * _RANK, target_modules=_LAYERS, task_type="CAUSAL_LM"
        ),
    )
    losses: list[float] = []

    class Progress(transformers.TrainerCallback):  # type: ignore[misc]
        def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
            if "loss" in logs:
                losses.append(float(logs["loss"]))
                if state.global_step % max(1, state.max_steps // 10) == 0:
                    say(f"Step {state.global_step} of {state.max_steps}: loss {losses[-1]:.3f}")

    trainer.remove_callback(transformers.PrinterCallback)
    trainer.add_callback(Progress())
    trainer.train()
    if not all(torch.isfinite(weight).all() for weight in model.parameters() if weight.requires_grad):
        raise ApplianceError("The training diverged. Try a lower --learning-rate.")
    # In bfloat16, much of so small a change would be rounded away.
    trainer.model.half().merge_and_unload().save_pretrained(folder)
    by_epoch = defaultdict(list)
    for step, loss in enumerate(losses):
        by_epoch[step * epochs // len(losses)].append(loss)
    return tuple(round(loss, 4) for loss in (losses[0], *map(fmean, by_epoch.values())))


def _example(lesson: Lesson) -> dict[str, Any]:
    return {
        "prompt": list(lesson.messages),
        "chosen": [{"role": "assistant", "content": reply(lesson.better)}],
        "rejected": [{"role": "assistant", "content": reply(lesson.worse)}],
    }
