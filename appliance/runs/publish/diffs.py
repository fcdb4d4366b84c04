"""How one candidate's wording differs from another's, sentence by sentence."""

from difflib import unified_diff

from appliance.governance import learnt
from appliance.schema.candidate import Candidate
from appliance.schema.plan import Plan
from appliance.schema.tree import Tree
from appliance.store.store import Store
from appliance.system.texts import sentences


def prompt_diff(store: Store, plan: Plan, before: Candidate, after: Candidate) -> str:
    """Empty where the wording is the same. A diff of learnt wording lies under the same keys as that."""

    def lines(candidate: Candidate) -> list[str]:
        texts = learnt.as_sent(store, candidate).merged().prompt.texts(plan.main_set)
        return [line.strip() for part in ("system", "template") for line in sentences(texts[part])]

    _, _, *changed = list(unified_diff(lines(before), lines(after), n=1, lineterm="")) or ("", "")
    diff = "\n".join("…" if line.startswith("@@") else line for line in changed[1:])
    return learnt.sealed(store, sorted(learnt.sources(store, (before, after))), diff)


def with_diffs(store: Store, plan: Plan, tree: Tree) -> Tree:
    nodes = tuple(
        node.model_copy(update={"diff": prompt_diff(store, plan, parent, node.candidate)})
        if (parent := tree.nodes[node.parent or 0].candidate).prompt != node.candidate.prompt
        else node
        for node in tree.nodes
    )
    return tree.model_copy(update={"nodes": nodes})
