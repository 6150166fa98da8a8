"""A ConvLab policy as an agent of our simulator."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from todflow_agents.convlab.acts import GENERAL, Acts, check_corpus, their_slot
from todflow_agents.convlab.process import ConvLab
from todflow_agents.protocol import Percept, View
from todflow_sim.acts import action_names
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Turn
from todflow_sim.engine.records import Array
from todflow_sim.policy import Features
from todflow_sim.readers.multiwoz.ontology import SERVICES, slot_name

_SLOTLESS = {theirs: ours for ours, theirs in GENERAL.items()} | {
    "book": "notify_success",
    "nobook": "notify_failure",
    "nooffer": "notify_failure",
    "offerbook": "offer_intent",
    "select": "ask_selection",
}


class ConvLabAgent:
    """`policy` is `rule`, `tell-all`, a file of PPO's weights, or `module:object` in ConvLab's environment.

    The policy chooses the acts, and our world fills in their values, as for any agent that answers in bits.
    It makes no calls, so the adapter searches whenever the constraints change, and books when the policy says it has.
    """

    view: View = "acts"

    def __init__(self, convlab: ConvLab, policy: str, corpus: Corpus, seed: int = 0) -> None:
        check_corpus(corpus)
        self.convlab, self.services, self.seed = convlab, corpus.services, seed
        self.policy = convlab.ask("load", name=policy, folder=str(Path.cwd()))
        self.bits = {service.name: action_names(corpus.n_slots, service) for service in corpus.services}
        self.replies: dict[int, tuple[int, Acts]] = {}
        """By row, the position of the latest user turn that the policy has answered, and its answer."""

    def reset(self, rows: Array) -> None:
        if not self.replies:  # not at loading, so that what played in between makes no difference
            self.convlab.ask("seed", seed=self.seed)
        self.convlab.ask("begin", policy=self.policy, rows=rows.tolist())
        self.replies |= dict.fromkeys(rows.tolist(), (-1, []))

    def act(self, percept: Percept) -> Array:
        self._consult(percept)
        actions = np.zeros_like(percept.masks)
        for position, row in enumerate(percept.rows.tolist()):
            service, seen = self.services[percept.services[position]].name, Features(percept.observations[[position]])
            chosen = _with_calls(set(our_bits(self.replies[row][1], service)), seen)
            actions[position] = [name in chosen for name in self.bits[service]]
        return actions

    def _consult(self, percept: Percept) -> None:
        """Asks the policy once for each user turn."""
        turns, places = [], []
        for row, history in zip(percept.rows.tolist(), percept.histories, strict=True):
            latest = max(position for position, turn in enumerate(history) if turn.speaker == "user")
            if latest != self.replies[row][0]:
                booked = [turn.call.service for turn in history if turn.call and turn.call.reference]
                turns.append((row, their_user_acts(history[latest]), booked))
                places.append((row, latest))
        answers = self.convlab.ask("predict", policy=self.policy, turns=turns)
        self.replies |= {row: (latest, answer) for (row, latest), answer in zip(places, answers, strict=True)}


def their_user_acts(turn: Turn) -> Acts:
    """ConvLab has no intents, and no yes or no. An inform without a slot brings up a domain."""
    acts = []
    for act in turn.acts:
        if act.slot:
            intent = "request" if act.type == "request" else "inform"
            acts.append([intent, act.service, their_slot(act.service, act.slot), act.value])
        elif act.type in ("thank_you", "goodbye"):
            acts.append(["thank" if act.type == "thank_you" else "bye", "general", "", ""])
    with_slots = {act.service for act in turn.acts if act.slot}
    raised = {act.service for act in turn.acts if act.type in ("inform_intent", "affirm_intent", "request_alts")}
    return [["inform", domain, "", ""] for domain in sorted(raised - with_slots)] + acts


def our_bits(acts: Acts, service: str) -> Iterator[str]:
    """The names of the action bits for a policy's acts. A message is about one service, so the rest are dropped."""
    for intent, domain, spelling, _ in acts:
        if domain not in (service, "general"):
            continue
        if intent in _SLOTLESS:
            yield _SLOTLESS[intent]
        slot = slot_name(service, spelling)
        if intent in ("book", "nobook", "nooffer"):
            continue
        if spelling == "choice":
            yield "inform_count"
        elif slot in SERVICES[service].intents[0].offers and intent != "request":
            yield f"offer({slot})"
        elif slot:
            yield f"{'request' if intent in ('request', 'select') else 'inform'}({slot})"
        if slot == "car" and intent == "inform":  # as in the logs, to name the car is to have booked it
            yield "notify_success"


def _with_calls(message: set[str], seen: Features) -> set[str]:
    """The call that must come before the message, or else the message, true to how a booking went."""
    if seen["stale"].item() and seen["ready"].item():
        return {"search"}
    if "notify_success" in message and seen["agreed"].item():
        return {"book"}
    if not seen["transactional"].item():
        return message
    message = {name.replace("offer(", "inform(") for name in message}  # to name what is being booked offers nothing
    if "notify_success" in message and seen["failed"].item():
        return message - {"notify_success", "inform(ref)"} | {"notify_failure"}
    return message
