"""Runs many decoding programs in one batch, and computes no token twice.

A program grows a tree of tokens and asks what follows some of its nodes. Each node attends only to its ancestors, so
one line of the key-value cache serves a dialogue's blocks, its rival values, its beams and a block that is rewritten.
"""

from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache, PreTrainedModel

from todflow_sim.engine.records import Array

T = TypeVar("T")
Program = Generator[list[int], Array, T]
"""Yields nodes, and is sent a row of next-token log-probabilities for each."""

ROOT = -1
HEADROOM = 96  # nodes, by which the cache grows


class Tree:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.depths: list[int] = []
        self.lineages: list[int] = []
        """Each node with its ancestors, as a set of bits."""
        self._children: dict[tuple[int, int], int] = {}

    def extend(self, node: int, tokens: Iterable[int]) -> int:
        for token in tokens:
            parent, node = node, self._children.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.depths.append(0 if parent == ROOT else self.depths[parent] + 1)
                self.lineages.append((0 if parent == ROOT else self.lineages[parent]) | 1 << node)
        return node

    def path(self, node: int) -> list[int]:
        return [token for index, token in enumerate(self.tokens) if self.lineages[node] >> index & 1]


class _Cache(DynamicCache):
    """A line for each tree. Unlike the stock cache, it lets a few lines advance, each by its own number of tokens."""

    def __init__(self, n_lines: int) -> None:
        super().__init__()
        self.n_lines, self.stores = n_lines, dict[tuple[str, int], Tensor]()

    def aim(self, lines: Tensor, nodes: Tensor, width: int) -> None:
        self.lines, self.nodes, self.width = lines, nodes, width

    def write(self, key: tuple[str, int], states: Tensor) -> Tensor:
        """Stores (lines, heads, nodes, size) states."""
        store = self.stores.get(key)
        if store is None or store.shape[2] < self.width:
            grown = states.new_zeros(self.n_lines, states.shape[1], self.width + HEADROOM, states.shape[3])
            if store is not None:
                grown[:, :, : store.shape[2]] = store
            store = self.stores[key] = grown
        store[self.lines[:, None], :, self.nodes] = states.transpose(1, 2)
        return store[:, :, : self.width]

    def update(self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        keys, values = self.write(("keys", layer_idx), key_states), self.write(("values", layer_idx), value_states)
        if len(self.lines) == self.n_lines:
            return keys, values
        return keys.index_select(0, self.lines), values.index_select(0, self.lines)


@torch.inference_mode()
def run(model: PreTrainedModel, jobs: Sequence[tuple[Tree, Program[T]]], batch_size: int) -> list[T]:
    """What each program returns."""
    batches = (jobs[start : start + batch_size] for start in range(0, len(jobs), batch_size))
    return [result for batch in batches for result in _run_batch(model, batch)]


def _run_batch(model: PreTrainedModel, jobs: Sequence[tuple[Tree, Program[T]]]) -> list[T]:
    cache, computed, results = _Cache(len(jobs)), [0] * len(jobs), dict[int, T]()
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while True:
        asked = {}
        for line, answer in answers.items():
            try:
                asked[line] = jobs[line][1].send(answer)
            except StopIteration as stop:
                results[line] = stop.value
        if not asked:
            return [results[line] for line in range(len(jobs))]
        # Lines with about as many new nodes go together, so that little of a batch is padding.
        groups = defaultdict(list)
        for line, nodes in asked.items():
            if max(nodes) >= computed[line]:
                groups[(len(jobs[line][0].tokens) - computed[line] + 1).bit_length()].append(line)
        for lines in groups.values():
            _advance(model, cache, lines, [jobs[line][0] for line in lines], [computed[line] for line in lines])
            for line in lines:
                computed[line] = len(jobs[line][0].tokens)
        places = torch.tensor([(line, node) for line, nodes in asked.items() for node in nodes], device=model.device)
        logits = model.get_output_embeddings()(cache.stores["hidden", 0][places[:, 0], 0, places[:, 1]])
        rows, start, answers = logits.float().log_softmax(-1).cpu().numpy(), 0, {}
        for line, nodes in asked.items():
            answers[line], start = rows[start : start + len(nodes)], start + len(nodes)


def _advance(model: PreTrainedModel, cache: _Cache, lines: list[int], trees: list[Tree], starts: list[int]) -> None:
    """Computes the trees' new nodes. Padding lands beyond a tree's end, where its next nodes will overwrite it."""
    size = max(len(tree.tokens) - start for tree, start in zip(trees, starts, strict=True))
    width = max(starts) + size
    tokens, depths, lineages = [], [], list[bytes]()
    for tree, start in zip(trees, starts, strict=True):
        padding = size - len(tree.tokens) + start
        tokens.append(tree.tokens[start:] + [0] * padding)
        depths.append(tree.depths[start:] + [0] * padding)
        lineages += (bits.to_bytes(width // 8 + 1, "little") for bits in tree.lineages[start:] + [1] * padding)
    packed = np.frombuffer(b"".join(lineages), np.uint8).reshape(len(lines), 1, size, -1)
    visible = torch.from_numpy(np.unpackbits(packed, axis=-1, count=width, bitorder="little")).to(model.device)
    mask = (1 - visible).to(model.dtype) * torch.finfo(model.dtype).min

    nodes = torch.tensor(starts)[:, None] + torch.arange(size)
    cache.aim(torch.tensor(lines, device=model.device), nodes.to(model.device), width)
    positions = torch.tensor(depths, device=model.device).clamp(max=model.config.max_position_embeddings - 1)
    inputs = torch.tensor(tokens, device=model.device)
    output = model.base_model(inputs, attention_mask=mask, position_ids=positions, cache=cache, use_cache=True)
    cache.write(("hidden", 0), output.last_hidden_state[:, None])
