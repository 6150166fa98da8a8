"""Sums up the rows of an evaluation."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean
from typing import Any

_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a rate, which unlike the normal one stays honest near 0 and 1."""
    centre = successes + _Z**2 / 2
    spread = _Z * (successes * (trials - successes) / trials + _Z**2 / 4) ** 0.5
    return max((centre - spread) / (trials + _Z**2), 0.0), min((centre + spread) / (trials + _Z**2), 1.0)


def summarise(episodes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Means over episodes, results for each service that they use, and failures by cause."""
    by_service = defaultdict(list)
    for episode in episodes:
        for service in episode["services"]:
            by_service[service].append(episode)
    counted = episodes[0]["violations"] is not None
    return {
        **_means(episodes),
        "success_interval": wilson_interval(sum(episode["success"] for episode in episodes), len(episodes)),
        **{name: fmean(episode[name] for episode in episodes) for name in ("steps", "needless")},
        "violations": fmean(episode["violations"] for episode in episodes) if counted else None,
        "failures": dict(Counter(episode["ending"] for episode in episodes if not episode["success"]).most_common()),
        "services": {service: _means(by_service[service]) for service in sorted(by_service)},
    }


def _means(episodes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    means = {name: fmean(episode[name] for episode in episodes) for name in ("success", "turns", "return")}
    return {"episodes": len(episodes), **means}
