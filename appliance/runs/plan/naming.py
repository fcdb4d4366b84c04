"""A spec is stored in clear, so the confidential names that it lists are turned into their tokens."""

from collections.abc import Mapping

from appliance.evalsets import names
from appliance.schema.documents import to_yaml
from appliance.schema.manifest import Manifest
from appliance.schema.spec import Benchmark, Spec
from appliance.store.store import Store


def without_names(store: Store, spec: Spec, text: str, evalsets: Mapping[str, Manifest]) -> tuple[Spec, str]:
    """The spec and its text as they may be stored. A text that must change loses its comments."""

    def with_tokens(benchmark: Benchmark) -> Benchmark:
        if isinstance(listed := benchmark.accept_losses, bool):
            return benchmark
        tokens = {
            name: token for token, name in names.legend(store.bundles, [evalsets[benchmark.id]]).items()
        }
        return benchmark.model_copy(
            update={"accept_losses": tuple(tokens.get(name, name) for name in listed)}
        )

    stored = spec.model_copy(update={"benchmarks": tuple(map(with_tokens, spec.benchmarks))})
    if stored.benchmarks == spec.benchmarks:
        return spec, text
    return stored, to_yaml(stored.model_dump(mode="json", exclude_unset=True))
