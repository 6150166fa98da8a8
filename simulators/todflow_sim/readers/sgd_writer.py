"""Writes dialogues in the Schema-Guided Dialogue format."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from todflow_sim.dialogue import Act, Call, Turn
from todflow_sim.readers.sgd_format import Action, Frame, RawDialogue, RawTurn, ServiceCall, Span, State
from todflow_sim.schema import Service


def write_dialogue(id_: str, turns: Sequence[Turn], services: Mapping[str, Service]) -> RawDialogue:
    """A call goes in the frame of the message after it. One that no message follows gets a turn without words."""
    written: list[RawTurn] = []
    states: dict[str, State] = defaultdict(State)
    active = offered_intent = ""
    for turn in turns:
        if turn.call:
            active = turn.call.service
            written.append(RawTurn("SYSTEM", [_call_frame(turn.call, services[active])]))
            continue
        parts = [(name, list(acts)) for name, acts in groupby(turn.acts, lambda act: act.service)] or [(active, [])]
        frames = [Frame(name, _actions(acts), _spans(acts, turn.text)) for name, acts in parts]
        active = parts[-1][0]
        if turn.speaker == "user":
            for frame, (name, acts) in zip(frames, parts, strict=True):
                frame.state = states[name] = _next_state(states[name], acts, offered_intent)
        elif written and (call := written[-1].frames[0]).service_call and call.service == active and not call.actions:
            frames[0].service_call, frames[0].service_results = call.service_call, call.service_results
            written.pop()
        offered_intent = next((act.value for act in turn.acts if act.type == "offer_intent"), offered_intent)
        written.append(RawTurn("USER" if turn.speaker == "user" else "SYSTEM", frames, turn.text))
    return RawDialogue(id_, written, list(dict.fromkeys(frame.service for turn in written for frame in turn.frames)))


def _call_frame(call: Call, service: Service) -> Frame:
    reference = {slot.name: call.reference for slot in service.slots if slot.reference and call.reference}
    return Frame(
        call.service, [], [], None, ServiceCall(call.intent, call.parameters), [row | reference for row in call.results]
    )


def _actions(acts: Iterable[Act]) -> list[Action]:
    """The format has no act for referring to a value: it just appears in the state."""
    pseudo_slots = {"inform_intent": "intent", "offer_intent": "intent", "inform_count": "count"}
    return [
        Action(
            act.type.upper(),
            pseudo_slots.get(act.type, act.slot),
            [act.said or act.value] * bool(act.value),
            [act.value] * bool(act.value),
        )
        for act in acts
        if act.type != "refer"
    ]


def _spans(acts: Iterable[Act], text: str) -> list[Span]:
    found = ((act, text.find(act.said or act.value)) for act in acts if act.slot and act.value)
    return [Span(act.slot, start, start + len(act.said or act.value)) for act, start in found if start >= 0]


def _next_state(state: State, acts: Sequence[Act], offered_intent: str) -> State:
    intents = (act.value or offered_intent for act in acts if act.type in ("inform_intent", "affirm_intent"))
    given = {act.slot: [act.said or act.value] for act in acts if act.type in ("inform", "refer")}
    asked = [act.slot for act in acts if act.type == "request"]
    return State(next(intents, state.active_intent), asked, state.slot_values | given)
