"""The information flow of one turn, as the typed blocks of the paper's Table A1."""

from typing import Literal

import msgspec
from msgspec import Struct

from todflow_sim.dialogue import Row
from todflow_sim.errors import InputError, unknown

Plan = Literal["search", "booking", "general"]
Status = Literal["noerror", "nooffer", "nobook"]
ApiAct = Literal["search-execute", "booking-execute", "booking-retrieve"]

UNFILLED = "?"
SLOTTED = ("offer", "inform", "confirm", "request")
GENERAL = ("greet", "welcome", "req_more", "goodbye")
# In the order of a turn. An offer comes before what is said of it.
ACTIONS = (
    *("greet", "welcome", "notify_success", "notify_failure", "inform_count", *SLOTTED),
    *("ask_selection", "offer_intent", "req_more", "goodbye"),
)


class Results(Struct, frozen=True):
    status: Status
    count: int
    rows: list[Row]
    """The top k matches, or a booking's receipt, or the alternative to it."""


class DialogueAct(Struct, frozen=True):
    plan: Plan
    status: Status
    action: str
    slot: str = ""
    value: str = ""

    @property
    def label(self) -> str:
        return f"{self.plan}-{self.status}-{self.action}"


class Flow(Struct):
    """One turn's blocks, in order. An empty block does not apply, and is skipped."""

    usr: str = ""
    intents: list[str] = []
    """The intent that the user names, and their acts that take no slot."""
    entities: Row = {}
    all_entities: Row = {}
    all_domains: list[str] = []
    """The latest first."""
    domains: list[str] = []
    """The one that the system answers for."""
    active_intent: str = ""
    search: Row = {}
    booking: Row = {}
    requestable: Row = {}
    plans: list[Plan] = []
    api_acts: list[ApiAct] = []
    results: Results | None = None
    dlg_acts: list[DialogueAct] = []
    delex: str = ""
    sys: str = ""


BLOCKS: tuple[str, ...] = Flow.__struct_fields__


def serialise(flow: Flow) -> str:
    """A line for each block that applies: its name, and its content as JSON."""
    content = msgspec.to_builtins(flow)
    content["dlg_acts"] = [[act.label, act.slot, act.value] for act in flow.dlg_acts]
    lines = ((name, msgspec.json.format(msgspec.json.encode(content[name]), indent=0)) for name in BLOCKS)
    return "\n".join(f"{name}: {line.decode()}" for name, line in lines if content[name])


def parse(text: str) -> Flow:
    """The inverse of `serialise`."""
    content = {}
    try:
        for name, _, line in (line.partition(": ") for line in text.split("\n") if line.strip()):
            if name not in BLOCKS:
                raise unknown("block", name, BLOCKS)
            content[name] = msgspec.json.decode(line)
        acts = msgspec.convert(content.get("dlg_acts", []), list[tuple[str, str, str]])
        content["dlg_acts"] = [
            dict(zip(("plan", "status", "action"), label.split("-"), strict=False), slot=slot, value=value)
            for label, slot, value in acts
        ]
        return msgspec.convert(content, Flow)
    except msgspec.DecodeError as error:
        raise InputError(f"cannot parse the blocks: {error}") from None
