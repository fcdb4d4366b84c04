"""What an application needs beside a winner's Modelfile, in order to ask as the run did."""

import json
from importlib import resources

from appliance.evalsets.item import Item
from appliance.ollama.settings import prefixes_for
from appliance.schema.candidate import Candidate
from appliance.schema.manifest import Manifest
from appliance.schema.plan import Plan
from appliance.tasks import task_for
from appliance.worker.prompting import without_item


def files(plan: Plan, manifest: Manifest, candidate: Candidate) -> dict[str, str]:
    """By name. `manifest` has its names and attachments in clear."""
    prompt = without_item(candidate.prompt.texts(manifest), manifest)
    think = {"think": candidate.decoding.think} if plan.pins[candidate.model.uri].can_think else {}
    found: dict[str, object] = {"prompt.json": prompt | {"columns": manifest.columns} | think}
    # A choice's schema lists one item's letters.
    schema = task_for(manifest).schema(Item("")) if candidate.decoding.constrained else None
    if schema and schema.get("enum") != []:
        found["schema.json"] = schema
    if tools := manifest.attachments.get("tools"):
        found["tools.json"] = json.loads(tools)
    if retrieval := candidate.retrieval:
        embedder, corpus = plan.pins[plan.embedder(retrieval).uri], plan.corpora[retrieval.corpus]
        asking, stating = prefixes_for(retrieval, embedder)
        found["retrieval.json"] = retrieval.model_dump() | {
            "rows_are": "documents" if corpus.documents else "examples",
            "embedding_digest": embedder.digest,
            "query_prefix": asking,
            "document_prefix": stating,
        }
    example = (resources.files(__package__) / "example.py.txt").read_text()
    written = {name: json.dumps(value, ensure_ascii=False, indent=2) + "\n" for name, value in found.items()}
    return written | {"example.py": example}
