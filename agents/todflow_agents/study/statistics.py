"""Intervals that allow for both sources of chance: which goals were played, and which seeds trained the agent.

Scores come as (seeds, goals) arrays. The two are crossed random effects, so the variance of a mean is a part from the
seeds plus a part from the goals, and its degrees of freedom are Satterthwaite's.
"""

from collections.abc import Sequence
from math import inf, sqrt
from statistics import median_high
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from todflow_sim.engine.records import Array

LEVEL = 0.95
Curve = Sequence[dict[str, float]]


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


class Arrival(NamedTuple):
    """When an arm first reached a return."""

    steps: int
    """The median over seeds. If `bound`, the median seed had not got there when it stopped, after this many."""
    bound: bool
    reached: list[int]
    """The steps of each seed that got there."""


class Band(NamedTuple):
    steps: Array
    mean: Array
    low: Array
    high: Array


def mean_interval(scores: Array) -> Estimate:
    return _interval(float(scores.mean()), *_variance(scores.mean(axis=0), scores))


def difference(first: Array, second: Array) -> Estimate:
    """Goals are paired, and the two agents' training seeds are independent."""
    paired = first.mean(axis=0) - second.mean(axis=0)
    return _interval(float(paired.mean()), *_variance(paired, first, second))


def rate_interval(scores: Array, trials: int) -> Estimate:
    """Korn and Graubard's: Clopper-Pearson at the effective sample size, which stays honest near 0 and 1."""
    rate, (variance, freedom) = float(scores.mean()), _variance(scores.mean(axis=0), scores)
    size: float = scores.shape[1]
    if 0 < variance < inf:
        size = rate * (1 - rate) / variance * (_quantile(inf) / _quantile(freedom)) ** 2
        size = min(size, scores.size * trials)
    hits, tail = rate * size, (1 - LEVEL) / 2
    low = stats.beta.ppf(tail, hits, size - hits + 1) if rate > 0 else 0
    high = stats.beta.isf(tail, hits + 1, size - hits) if rate < 1 else 1
    return Estimate(rate, float(low), float(high))


def _variance(by_goal: Array, *agents: Array) -> tuple[float, float]:
    """Of the mean of `by_goal`, with its degrees of freedom."""
    n_goals = len(by_goal)
    if n_goals < 2:
        return inf, inf
    parts, from_goals = [], by_goal.var(ddof=1) / n_goals
    for scores in agents:
        if (n_seeds := len(scores)) > 1:
            parts.append((scores.mean(axis=1).var(ddof=1) / n_seeds, n_seeds - 1))
            # Both kinds of mean hold the residual noise, which must be counted once.
            residuals = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
            from_goals -= (residuals**2).sum() / ((n_seeds - 1) * (n_goals - 1)) / scores.size
    parts.append((max(from_goals, 0), n_goals - 1))
    total = float(sum(part for part, _ in parts))
    return total, float(1 / sum((part / total) ** 2 / freedom for part, freedom in parts)) if total else inf


def _quantile(freedom: float) -> float:
    return float(stats.t.isf((1 - LEVEL) / 2, freedom))


def _interval(mean: float, variance: float, freedom: float) -> Estimate:
    margin = _quantile(freedom) * sqrt(variance)
    return Estimate(mean, mean - margin, mean + margin)


def pass_k(successes: Array, k: int) -> float:
    """The chance that an agent solves a goal in all of k tries, without bias, from (seeds, trials, goals)."""
    return float(special.comb(successes.sum(axis=1), k).mean() / special.comb(successes.shape[1], k))


def arrival(curves: Sequence[Curve], target: float) -> Arrival:
    """A seed arrives at its first check with a return of at least `target`."""
    firsts = [next((point["steps"] for point in curve if point["return"] >= target), inf) for curve in curves]
    middle, reached = median_high(firsts), sorted(int(steps) for steps in firsts if steps < inf)
    stopped = min(curve[-1]["steps"] for curve in curves)
    return Arrival(int(stopped if middle == inf else middle), middle == inf, reached)


def band(curves: Sequence[Curve], metric: str) -> Band:
    """The mean, the worst and the best of the seeds, at every step at which one was checked."""
    steps = np.unique([point["steps"] for curve in curves for point in curve])
    values = np.array(
        [np.interp(steps, [point["steps"] for point in curve], [point[metric] for point in curve]) for curve in curves]
    )
    return Band(steps, values.mean(axis=0), values.min(axis=0), values.max(axis=0))
