"""The Schema-Guided Dialogue file format, to and from the dialogue model."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal

from msgspec import Struct

from todflow_sim.acts import SYSTEM_ACTS, USER_ACTS
from todflow_sim.dialogue import Act, Call, Outcome, Row, Turn
from todflow_sim.errors import unknown
from todflow_sim.schema import Intent, Service, Slot
from todflow_sim.values import DONTCARE

MAX_RESULTS = 10  # no logged search returns more


class RawSlot(Struct):
    name: str
    description: str = ""
    possible_values: tuple[str, ...] = ()


class RawIntent(Struct):
    name: str
    description: str = ""
    is_transactional: bool = False
    required_slots: tuple[str, ...] = ()
    optional_slots: dict[str, str] = {}


class RawService(Struct):
    service_name: str
    slots: list[RawSlot]
    intents: list[RawIntent]
    description: str = ""


class Action(Struct, gc=False):
    act: str
    slot: str = ""
    values: list[str] = []
    canonical_values: list[str] = []


class State(Struct, gc=False):
    active_intent: str = "NONE"
    requested_slots: list[str] = []
    slot_values: dict[str, list[str]] = {}


class ServiceCall(Struct, gc=False):
    method: str
    parameters: Row = {}


class Span(Struct, gc=False):
    slot: str
    start: int = 0
    exclusive_end: int = 0


class Frame(Struct, omit_defaults=True, gc=False):
    service: str
    actions: list[Action]
    slots: list[Span] | None = None
    state: State | None = None
    service_call: ServiceCall | None = None
    service_results: list[Row] | None = None


class RawTurn(Struct, gc=False):
    speaker: Literal["USER", "SYSTEM"]
    frames: list[Frame]
    utterance: str = ""


class RawDialogue(Struct, gc=False):
    dialogue_id: str
    turns: list[RawTurn]
    services: list[str] = []


def read_service(raw: RawService) -> Service:
    intents = (
        Intent(
            intent.name,
            intent.description,
            intent.is_transactional,
            intent.required_slots,
            tuple(intent.optional_slots),
            {slot: value for slot, value in intent.optional_slots.items() if value != DONTCARE},
            max_results=MAX_RESULTS,
        )
        for intent in raw.intents
    )
    slots = (Slot(slot.name, slot.description, slot.possible_values) for slot in raw.slots)
    return Service(raw.service_name, tuple(slots), tuple(intents), raw.description)


def read_turns(raw: RawDialogue, services: Mapping[str, Service]) -> list[Turn]:
    """A logged dialogue, with each service call as a step of its own before the message that reports it."""
    reader = _TurnReader(services)
    return [turn for logged in raw.turns for turn in reader.read(logged)]


@cache
def _act_type(name: str, by_user: bool) -> tuple[str, bool]:
    """Our name for it, and whether its `slot` is one."""
    kind, known = name.lower(), USER_ACTS if by_user else SYSTEM_ACTS
    if kind not in known:
        raise unknown("act", kind, known)
    return kind, not kind.endswith(("_intent", "_count"))


class _TurnReader:
    """Follows one dialogue, to find the values that enter its state without being said."""

    def __init__(self, services: Mapping[str, Service]) -> None:
        self.services = services
        self.slots: dict[str, list[str]] = {}
        self.canonical: dict[str, str] = {}
        self.state: dict[tuple[str, str], str] = {}
        self.proposed: dict[tuple[str, str], str] = {}
        self.active = ""

    def read(self, logged: RawTurn) -> Iterator[Turn]:
        acts: list[Act] = []
        user = logged.speaker == "USER"
        # The service that the user leaves comes first, so that the one addressed last is the active one.
        frames = logged.frames
        for frame in sorted(frames, key=lambda frame: frame.service != self.active) if len(frames) > 1 else frames:
            if frame.service not in self.services:
                raise unknown("service", frame.service, self.services)
            self.active = frame.service
            if self.active not in self.slots:
                self.slots[self.active] = self.services[self.active].slot_names
            said = self._acts(frame.actions, user)
            if frame.service_call:
                yield self._call(frame.service_call, frame.service_results or [], said)
            acts += said
            if user:
                acts += self._references(frame, said)
            else:
                self._note_proposals(said)
        if acts or logged.utterance or not any(frame.service_call for frame in logged.frames):
            yield Turn("user" if user else "system", acts, logged.utterance)

    def _acts(self, actions: list[Action], user: bool) -> list[Act]:
        acts, service = [], self.active
        for action in actions:
            kind, has_slot = _act_type(action.act, user)
            slot = action.slot if has_slot else ""
            if slot and slot not in self.slots[service]:
                raise unknown(f"{service} slot", slot, self.slots[service])
            for value, said in zip(action.canonical_values or action.values, action.values, strict=False):
                self.canonical[said] = value
                if kind != "request":
                    acts.append(Act(kind, slot, value, service, said if said != value else ""))
            if kind == "request" or not action.values:
                acts.append(Act(kind, slot, "", service))
        return acts

    def _call(self, call: ServiceCall, results: list[Row], said: list[Act]) -> Turn:
        transactional = self.services[self.active].intent(call.method).transactional
        kinds = {act.type for act in said}
        outcome: Outcome = "success"
        if transactional and "notify_failure" in kinds:
            outcome = "alternative" if results and "offer" in kinds else "failure"
        elif not results:
            outcome = "failure"
        made = Call(self.active, call.method, call.parameters, results, len(results), outcome)
        for slot in self.services[self.active].slots if transactional and results else ():
            made.reference += results[0].pop(slot.name, "") if slot.reference else ""
        return Turn("system", [Act("book" if transactional else "search", service=self.active)], call=made)

    def _note_proposals(self, said: list[Act]) -> None:
        seen = set()
        for act in said:
            if act.type in ("offer", "confirm"):
                self.proposed[self.active, act.slot] = "" if (act.type, act.slot) in seen else act.value
                seen.add((act.type, act.slot))

    def _references(self, frame: Frame, said: list[Act]) -> Iterator[Act]:
        informed = {act.slot for act in said if act.type in ("inform", "refer")}
        for slot, spellings in frame.state.slot_values.items() if frame.state else ():
            key = self.active, slot
            value = spellings[0] if spellings else ""
            for spelling in reversed(spellings):
                value = self.canonical.get(spelling, value)
            if slot not in informed and value not in (self.state.get(key), self.proposed.get(key), ""):
                yield Act("refer", slot, value, self.active)
            self.state[key] = value
