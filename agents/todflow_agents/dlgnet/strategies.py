"""The two things that the model is asked to do: choose among options, and write freely."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from todflow_agents.dlgnet.config import Decoding
from todflow_agents.dlgnet.engine import Program, Tree
from todflow_sim.engine.records import Array


def likelihoods(tree: Tree, node: int, options: Sequence[Sequence[int]]) -> Program[Array]:
    """Equation 1: the log-likelihood of each option after the node, all from one pass through the model."""
    if all(len(option) == 1 for option in options):
        rows = yield [node]
        return rows[0, [option[0] for option in options]]
    paths = [[tree.extend(node, option[:length]) for length in range(len(option))] for option in options]
    row_of = {one: row for row, one in enumerate(dict.fromkeys(one for path in paths for one in path))}
    rows = yield list(row_of)
    return np.array([rows[[row_of[one] for one in path], own].sum() for path, own in zip(paths, options, strict=True)])


def distribution(scores: Array, temperature: float) -> Array:
    """Equation 2: log-likelihoods as a distribution over the options."""
    return softmax(scores.astype(np.float64) / temperature)


def pick(scores: Array, decoding: Decoding, rng: np.random.Generator) -> int:
    if decoding.strategy in ("greedy", "beam"):
        return int(scores.argmax())
    chances = distribution(scores, decoding.temperature)
    order = np.argsort(-chances, kind="stable")
    nucleus = int(np.searchsorted(chances[order].cumsum(), decoding.top_p)) + 1
    kept = order[: decoding.top_k if decoding.strategy == "top_k" else nucleus]
    return int(rng.choice(kept, p=chances[kept] / chances[kept].sum()))


def write(
    tree: Tree, node: int, bias: Array, stop: int, decoding: Decoding, rng: np.random.Generator
) -> Program[list[int]]:
    """The tokens up to `stop`. `bias` is added to their log-probabilities, and is minus infinity for a banned one."""
    if decoding.strategy == "beam":
        return (yield from _beam_search(tree, node, bias, stop, decoding))
    tokens: list[int] = []
    while len(tokens) < decoding.max_words:
        rows = yield [node]
        if (token := pick(rows[0] + bias, decoding, rng)) == stop:
            break
        tokens.append(token)
        node = tree.extend(node, [token])
    return tokens


def _beam_search(tree: Tree, node: int, bias: Array, stop: int, decoding: Decoding) -> Program[list[int]]:
    """Of the beams that end, the one with the best log-probability for each token wins."""
    beams, ended = [(0.0, node, list[int]())], list[tuple[float, list[int]]]()
    for length in range(1, decoding.max_words + 1):
        rows = yield [tip for _, tip, _ in beams]
        totals = (rows + bias + np.array([score for score, _, _ in beams])[:, None]).ravel()
        room = min(decoding.beams - len(ended), len(totals))
        grown = []
        for index in np.argpartition(-totals, room - 1)[:room].tolist():
            (_, tip, tokens), token = beams[index // len(bias)], index % len(bias)
            if token == stop:
                ended.append((totals[index] / length, tokens))
            elif np.isfinite(totals[index]):
                grown.append((totals[index], tree.extend(tip, [token]), [*tokens, token]))
        if not (beams := grown):
            break
    return max(ended or [(score, tokens) for score, _, tokens in beams])[1]
