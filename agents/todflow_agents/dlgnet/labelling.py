"""Reads a dialogue's blocks off its annotations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from todflow_agents.dlgnet.blocks import ACTIONS, SLOTTED, UNFILLED, DialogueAct, Flow, Plan, Results
from todflow_agents.dlgnet.memory import Frame, Memory
from todflow_agents.dlgnet.templates import delexicalise
from todflow_sim.dialogue import Act, Call, Row, Turn
from todflow_sim.values import UNKNOWN


class Exchange(NamedTuple):
    user: Turn
    calls: list[Call]
    reply: Turn

    @property
    def domain(self) -> str:
        """The one that the user addressed last, unless the system answers only for another."""
        answered = [act.service for act in self.reply.acts]
        addressed = [act.service for act in self.user.acts if not answered or act.service in answered]
        return (addressed or answered or [""])[-1]


def exchanges(turns: Sequence[Turn]) -> Iterator[Exchange]:
    user, calls = Turn("user"), list[Call]()
    for turn in turns:
        if turn.speaker == "user":
            user = turn
        elif turn.call:
            calls.append(turn.call)
        else:
            yield Exchange(user, calls, turn)
            user, calls = Turn("user"), []


def understanding(acts: Sequence[Act], domain: str) -> tuple[list[str], Row, Row]:
    """The intents, entities and requestable slots of a user's turn."""
    own = [act for act in acts if act.service == domain]
    stances = {act.type for act in acts if act.type not in ("inform", "refer", "request", "inform_intent")}
    intents = sorted(stances) + [act.value for act in own if act.type == "inform_intent"][-1:]
    entities = {act.slot: act.value for act in own if act.type in ("inform", "refer") and act.value}
    return intents, entities, dict.fromkeys(sorted(act.slot for act in own if act.type == "request"), UNFILLED)


def dialogue_acts(acts: Sequence[Act], frame: Frame, results: Results | None) -> list[DialogueAct]:
    """A reply's acts in the frame's domain, one for each action and slot, in a fixed order."""
    slots = ["", *frame.service.slot_names]
    found = {
        (ACTIONS.index(act.type), slots.index(act.slot)): act
        for act in reversed(acts)
        if act.service == frame.service.name and act.type in ACTIONS
    }
    return [
        frame.dialogue_act(
            results, act.type, act.slot, "" if act.type == "request" else act.value or UNKNOWN * (act.type in SLOTTED)
        )
        for _, act in sorted(found.items())
    ]


def label(memory: Memory, exchange: Exchange, k: int) -> Flow:
    """The blocks of one exchange, which the memory then holds."""
    user, calls, reply = exchange
    flow, domain = Flow(usr=user.text, delex=reply.text, sys=reply.text), exchange.domain
    if not domain:
        memory.past.append(flow)
        return flow
    for other in dict.fromkeys(act.service for act in user.acts if act.service != domain):
        intents, entities, _ = understanding([act for act in user.acts if act.service == other], other)
        if entities or set(intents) & set(memory.frame(other).service.intent_names):
            memory.hear_user(other, intents, entities)
    flow.intents, flow.entities, flow.requestable = understanding(user.acts, domain)
    flow.all_entities, flow.all_domains = memory.all_entities(flow.entities), memory.all_domains(domain)
    frame = memory.hear_user(domain, flow.intents, flow.entities)
    assert frame.intent is not None
    flow.domains, flow.active_intent = [domain], frame.intent.name
    flow.search, flow.booking = ({}, frame.slots()) if frame.is_booking else (frame.slots(), {})

    _label_calls(flow, frame, [call for call in calls if call.service == domain], k)
    for call in calls:
        if call.service != domain:
            memory.frame(call.service).hear_call(call, k)
    flow.dlg_acts = dialogue_acts(reply.acts, frame, flow.results)
    planned = {act.plan for act in flow.dlg_acts} | {act.partition("-")[0] for act in flow.api_acts}
    plans: tuple[Plan, ...] = ("search", "booking", "general")
    flow.plans = [plan for plan in plans if plan in planned]
    memory.hear_system(domain, [act for act in reply.acts if act.service == domain])
    flow.delex = delexicalise(reply.text, reply.acts, frame.values | frame.focus, domain)
    memory.past.append(flow)
    return flow


def _label_calls(flow: Flow, frame: Frame, calls: Sequence[Call], k: int) -> None:
    searched = not (frame.is_booking or frame.stale)
    if "request_alts" in flow.intents and searched and not any(call.count for call in calls):
        flow.api_acts, flow.results = ["search-execute"], frame.next_page(k)
    elif calls:
        for call in calls:
            flow.results = frame.hear_call(call, k)
        flow.api_acts = ["booking-execute" if frame.is_booking else "search-execute"]
    elif flow.requestable and frame.is_booking and frame.outcome == "success":
        flow.api_acts, flow.results = ["booking-retrieve"], frame.receipt()
