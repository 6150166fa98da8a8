# mypy: disable-error-code="import-not-found"
"""The system policies that can be asked for by name."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any
from unittest.mock import Mock

import torch
from convlab.policy.rule.multiwoz.policy_agenda_multiwoz import act_dict_to_flat_tuple, unified_format
from convlab.policy.rule.multiwoz.rule_based_multiwoz_bot import RuleBasedMultiwozBot
from convlab.util.multiwoz.state import default_state_old

from .database import COLUMNS, Database
from .preprocess import normalize_domain_slot_value, reverse_da

Acts = list[list[str]]
State = dict[str, Any]

_UNIFIED = {column: slot for slot, column in COLUMNS.items()} | {"openhours": "open hours"}


class Rule:
    """ConvLab's rule policy. It still reads ConvLab-2's states and writes its acts, so both are converted."""

    def __init__(self) -> None:
        self.bot = RuleBasedMultiwozBot()
        self.init_session()

    def init_session(self) -> None:
        self.memory: dict[str, Any] = {"last_state": {}, "recommend_flag": -1, "choice": ""}

    def predict(self, state: State) -> Acts:
        old = default_state_old()
        old["user_action"] = act_dict_to_flat_tuple(reverse_da(unified_format(state["user_action"])))
        for domain, values in state["belief_state"].items():
            for slot, value in values.items():
                part = "book" if slot.startswith("book ") else "semi"
                old["belief_state"][domain][part][COLUMNS.get(slot, slot.removeprefix("book "))] = value
        vars(self.bot).update(self.memory)
        said = self.bot.predict(old)
        self.memory = {name: getattr(self.bot, name) for name in self.memory}
        acts = []
        for intent, domain, slot, value in said:
            if (domain, intent) == ("Booking", "Book"):
                booked = state["user_action"][-1][1]
                acts += [["book", booked, "", ""], ["inform", booked, "ref", value]]
            else:
                acts.append([intent.lower(), *normalize_domain_slot_value(domain, slot, value)])
        return acts


class TellAll:
    """Tells every slot of the first match, every turn, and books once it has the values. It is not ConvLab's own."""

    def __init__(self) -> None:
        self.database = Database()
        self.init_session()

    def init_session(self) -> None:
        self.domain = ""

    def predict(self, state: State) -> Acts:
        named = [domain for _, domain, _, _ in state["user_action"] if domain != "general"]
        self.domain = domain = named[-1] if named else self.domain
        values = state["belief_state"].get(domain, {})
        if not (found := self.database.query(domain, {domain: values}, 1)):
            return [["nooffer", domain, "", ""]]
        row = found[0]
        if domain == "taxi":
            row = {"type": f"{row['taxi_colors']} {row['taxi_types']}", "phone": row["taxi_phone"]}
        acts = [
            ["inform", domain, _UNIFIED.get(column, column), cell]
            for column, cell in row.items()
            if isinstance(cell, str) and column not in ("id", "Ref")
        ]
        booking = [value for slot, value in values.items() if slot.startswith("book ")]
        if booking and all(booking):
            acts += [["book", domain, "", ""], ["inform", domain, "ref", row["Ref"]]]
        return acts


def new_ppo(training: bool = False) -> Any:
    """ConvLab's PPO, with the vectoriser of its RuleUser-Semantic-RuleDST configuration."""
    if isinstance(torch, Mock):
        raise ImportError("ConvLab's PPO needs torch in ConvLab's environment")
    from convlab.policy.ppo import PPO
    from convlab.policy.vector.vector_binary import VectorBinary

    return PPO(training, vectorizer=VectorBinary(use_masking=True, manually_add_entity_names=False))


def load_policy(name: str, folder: str) -> Any:
    """`rule`, `tell-all`, a file of PPO's weights, or `module:object`. Files and modules are sought in `folder`."""
    if name in ("rule", "tell-all"):
        return Rule() if name == "rule" else TellAll()
    if name.endswith(".mdl"):
        ppo = new_ppo()
        ppo.policy.load_state_dict(torch.load(Path(folder, Path(name).expanduser()), "cpu", weights_only=True))
        return ppo
    module, colon, attribute = name.partition(":")
    if not colon:
        raise ValueError(f"unknown policy {name!r}; choose rule, tell-all, a .mdl file of PPO's or module:object")
    sys.path.insert(1, folder)
    found = getattr(importlib.import_module(module), attribute)
    return found() if inspect.isclass(found) or inspect.isfunction(found) else found
