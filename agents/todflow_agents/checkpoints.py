"""A learner's weights, optimisers and counters in one safetensors file, so that they always belong together."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer

from todflow_sim.errors import InputError
from todflow_sim.storage import atomic


def _named_tensors(network: nn.Module) -> list[tuple[str, torch.Tensor]]:
    """Unlike a state dict, this names tied weights once, as safetensors requires."""
    return [*network.named_parameters(), *network.named_buffers()]


def save_checkpoint(path: Path, network: nn.Module, optimisers: Sequence[Optimizer], counters: Sequence[int]) -> None:
    tensors = {f"weights/{name}": weight.data for name, weight in _named_tensors(network)}
    tensors["progress"] = torch.tensor(counters)
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in state.items()}
    with atomic(path) as scratch:
        save_file(tensors, scratch)


def restore_checkpoint(path: Path, network: nn.Module, optimisers: Sequence[Optimizer]) -> list[int]:
    """Puts the weights and the optimisers' states back, and returns the counters."""
    try:
        tensors = load_file(path)
        counters = tensors.pop("progress").tolist()
        for name, weight in _named_tensors(network):
            weight.data.copy_(tensors.pop(f"weights/{name}"))
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is not a checkpoint of this run: {error}") from None
    states = [optimiser.state_dict() for optimiser in optimisers]
    for key, tensor in tensors.items():
        number, index, name = key.split("/")
        states[int(number)]["state"].setdefault(int(index), {})[name] = tensor
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return counters
