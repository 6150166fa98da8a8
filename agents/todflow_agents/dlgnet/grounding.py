"""What the ontology, the results and the graph leave the model to choose from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from todflow_agents.dlgnet.blocks import GENERAL, ApiAct, Flow
from todflow_agents.dlgnet.memory import Frame
from todflow_env.batch import OFF, ON
from todflow_sim.acts import action_names
from todflow_sim.dialogue import Row
from todflow_sim.engine.records import Array
from todflow_sim.schema import Service
from todflow_sim.values import UNKNOWN

Move = tuple[str, str]
"""An action and its slot, if it takes one."""


class Advice(NamedTuple):
    """The graph's verdicts on the next step. An infinite penalty constrains, and a finite one reranks."""

    banned: frozenset[Move] = frozenset()
    required: frozenset[Move] = frozenset()
    penalty: float = math.inf

    @classmethod
    def from_mask(cls, mask: Array, n_slots: int, service: Service, penalty: float) -> "Advice":
        names = (name.partition("(") for name in action_names(n_slots, service))
        verdicts = list(zip(((action, slot[:-1]) for action, _, slot in names), mask.tolist(), strict=True))
        banned, required = (frozenset(move for move, bit in verdicts if bit == wanted) for wanted in (OFF, ON))
        return cls(banned, required, penalty)

    def cost(self, move: Move) -> float:
        return self.penalty if move in self.banned else 0.0


def api_options(frame: Frame, flow: Flow) -> Iterator[tuple[ApiAct, Move]]:
    """The API actions that can be carried out, each with its move in the environment if it needs one."""
    if not frame.is_booking:
        if frame.stale and frame.call():
            yield "search-execute", ("search", "")
        elif not frame.stale and "request_alts" in flow.intents:
            yield "search-execute", ("", "")
    elif frame.outcome == "success":
        yield "booking-retrieve", ("", "")
    elif not frame.outcome and frame.call():
        yield "booking-execute", ("book", "")


def offerable(frame: Frame, flow: Flow) -> list[Row]:
    """The entities that the turn may be about."""
    if flow.results and (flow.results.rows or not frame.is_booking):
        return flow.results.rows
    return [frame.focus] if frame.focus else []


def act_options(frame: Frame, flow: Flow, rows: list[Row]) -> dict[Move, list[str]]:
    """Each act that can truthfully be made about any of the rows, with the values that it can take."""
    service, intent = frame.service, frame.intent
    assert intent is not None
    options: dict[Move, list[str]] = {(action, ""): [""] for action in (*GENERAL, "ask_selection")}
    about, settings = rows[0] if rows else frame.focus, intent.defaults | frame.values
    for slot in service.slot_names:
        options["request", slot] = [""]
        if slot in intent.inputs and slot in settings:
            options["confirm", slot] = [settings[slot]]
        if offers := [row.get(slot, UNKNOWN) for row in rows if slot in row or slot in intent.offers]:
            options["offer", slot] = list(dict.fromkeys(offers))
        if slot in about or (about and slot in flow.requestable):
            options["inform", slot] = [about.get(slot, UNKNOWN)]
        elif slot in frame.values:
            options["inform", slot] = [frame.values[slot]]
    if frame.count and not frame.stale:
        options["inform_count", ""] = [str(frame.count)]
    if bookings := [other.name for other in service.intents if other.transactional]:
        options["offer_intent", ""] = bookings[:1]
    if frame.outcome in ("failure", "alternative"):
        options["notify_failure", ""] = [""]
    elif frame.outcome and frame.is_booking:
        options["notify_success", ""] = [""]
    return options
