"""Stock lm-eval as the reference, and shorthands for building its tasks in the test's own process."""

import json
from unittest.mock import patch

import datasets
from lm_eval import simple_evaluate
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager

from appliance.evalsets import catalog
from appliance.evalsets.bundle import BundleReader
from appliance.evalsets.harness.build import build
from appliance.evalsets.harness.definitions import members
from appliance.evalsets.harness.order import Order, list_files


def read_rows(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def in_memory(splits):
    return datasets.DatasetDict({name: datasets.Dataset.from_list(rows) for name, rows in splits.items()})


def built(store, task, shots=None, **paths):
    """The manifest, and the items in the order of the data. A split is given as a path or as rows."""
    files = {
        split: [
            str(write_rows(store.root.parent / f"{split}.jsonl", given) if isinstance(given, list) else given)
        ]
        for split, given in paths.items()
    }
    manifest = build(store.bundles, Order(task=task, name=task, num_fewshot=shots, files=list_files(files)))
    with BundleReader(catalog.parquet(store.bundles, manifest), manifest) as reader:
        return manifest, sorted(reader, key=lambda item: (item.segment, int(item.id.rpartition("/")[2])))


class _Replay(LM):
    def __init__(self, outputs):
        super().__init__()
        self._outputs = outputs

    def generate_until(self, requests):
        return [self._outputs[request.doc_id] for request in requests]

    def loglikelihood(self, requests):
        return [(-1.0, False)] * len(requests)

    loglikelihood_rolling = None


def stock_samples(task, splits, outputs=(), shots=None):
    """What `simple_evaluate` logs: per filter, a sample for each document."""
    manager = TaskManager(include_defaults=False, include_path=members(task)[0].path.parent)
    with patch("datasets.load_dataset", return_value=in_memory(splits)):
        results = simple_evaluate(
            _Replay(outputs), tasks=[task], task_manager=manager, num_fewshot=shots, bootstrap_iters=0
        )
    by_filter = {}
    for sample in results["samples"][task]:
        by_filter.setdefault(sample["filter"], []).append(sample)
    return by_filter


def stock_prompts(task, splits, shots=None):
    samples = stock_samples(task, splits, [""] * max(map(len, splits.values())), shots)
    return [sample["arguments"][0][0] for sample in next(iter(samples.values()))]
