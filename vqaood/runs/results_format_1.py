"""Results of format 1 hold only flat names. This is the one place that takes them apart."""

from typing import Any


def scores_of_format_1(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """The fields of each `Score`."""
    test_sets, headline = list(fields.get("predictions") or ["test"]), fields.get("headline", fields["metrics"])

    def score(name: str, value: float, rule: object = "", has_rule: bool = False) -> dict[str, Any]:
        test_set, name = name.split("/", 1) if len(test_sets) > 1 else (test_sets[0], name)
        if has_rule:
            rule, name = name.split("/", 1)
        what = "metric" if name in ("delta", "balanced") else "group"
        return {"test_set": test_set, "value": value, what: name} | (
            {"unseen": True} if rule == "unseen" else {"rule": rule}
        )

    return [score(name, value, has_rule=name not in headline) for name, value in fields["metrics"].items()] + [
        score(name, value, (setting, float(at)))
        for setting, points in fields.get("curves", {}).items()
        for at, metrics in points.items()
        for name, value in metrics.items()
    ]
