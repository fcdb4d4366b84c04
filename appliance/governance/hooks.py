"""What a feature must do when a bundle is withdrawn or expires."""

import json
from typing import Protocol

from appliance import features
from appliance.schema.errors import ApplianceError
from appliance.store import memo_rows
from appliance.store.store import Store


class Withdrawal(Protocol):
    def holds(self, store: Store, ref: str) -> bool:
        """Whether the store has something of this bundle that `delete` would remove."""

    def delete(self, store: Store, ref: str) -> None:
        """It may be called again, and after a kill."""

    def delete_copies(self, store: Store) -> None:
        """Delete what other services hold of deleted bundles. Raises while one of them is away."""


def withdrawals() -> list[Withdrawal]:
    return features.hooks("withdrawal")


def check_none_skipped(store: Store, ref: str) -> None:
    """Raise if a feature that has been removed left something of this bundle behind."""
    for name, feature in features.ABSENT.items():
        memos = (text for prefix in feature.memos for text in memo_rows.under(store, prefix).values())
        if any(json.dumps(ref) in text for text in memos):
            raise ApplianceError(
                f"The store has data that `{name}` made from {ref}, and only that feature can delete it. "
                "Install the whole appliance."
            )
