"""How numbers and metrics are written. A point is a hundredth of a metric or of the score."""

from appliance.schema.verdict import Interval

_METRICS = {
    "acc": "accuracy",
    "acc_letter": "letter accuracy",
    "exact_match": "exact match",
    "field_accuracy": "field accuracy",
    "f1": "F1",
    "macro_f1": "macro-F1",
    "pass_at_1": "pass@1",
    "retrieval_recall": "retrieval recall",
    "right_tools": "right tools",
    "rubric": "share of criteria met",
    "win_rate": "win rate",
    "judged_correct": "share judged correct",
}


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def percent(share: float) -> str:
    return f"{100 * share:.{_decimals(min(share, 1 - share))}f}%"


def points(difference: float) -> str:
    """With its sign."""
    return f"{100 * difference:+.{_decimals(difference)}f}" if difference else "0.0"


def percent_range(interval: Interval) -> str:
    return f"{percent(interval.low)} to {percent(interval.high)}"


def points_range(interval: Interval) -> str:
    return f"{points(interval.low)} to {points(interval.high)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """As rough as an estimate is."""
    if seconds < 90:
        return counted(max(1, round(seconds)), "second")
    return counted(round(seconds / 60), "minute") if seconds < 5400 else f"{seconds / 3600:,.1f} hours"


def joined(phrases: list[str]) -> str:
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}" if len(phrases) > 1 else "".join(phrases)


def _decimals(distance: float) -> int:
    # A bound just above 0, or one miss in 10,000, must not be rounded away.
    return 1 if not distance or abs(distance) >= 5e-4 else 2 if abs(distance) >= 5e-5 else 3
