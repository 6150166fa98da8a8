"""Services, with their slots and intents. Whatever differs between corpora is data here."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from todflow_sim.errors import InputError, unknown

MAX_SLOTS = 60  # a set of slots is one 64-bit word
MAX_INTENTS = 16

Match = Literal["equal", "at_least", "at_most", "any"]


class Slot(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    description: str = ""
    values: tuple[str, ...] = ()
    """What a user may ask for, where the table does not say."""
    match: Match = "equal"
    """How a row's value must compare with a constraint. `any` does not filter."""
    reference: bool = False
    """Each booking gets a fresh value of this slot."""


class Intent(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    description: str = ""
    transactional: bool = False
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    defaults: dict[str, str] = {}
    """What a call assumes of an optional slot that the user leaves out."""
    offers: tuple[str, ...] = ()
    """The slots that present a search result, or the alternative to a failed booking."""
    max_results: int = 200
    personal: bool = False
    """Its rows, such as a bank balance, belong to one user and answer nobody else's search."""

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.required + self.optional

    def check(self, parameters: Mapping[str, str]) -> None:
        """Refuses a call that the backend would not take."""
        if stray := parameters.keys() - set(self.inputs):
            raise InputError(f"{self.name} takes {', '.join(self.inputs) or 'nothing'}, not {min(stray)!r}")
        if missing := [slot for slot in self.required if not parameters.get(slot, "").strip()]:
            raise InputError(f"{self.name} needs {', '.join(missing)}")


class Service(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    slots: tuple[Slot, ...]
    intents: tuple[Intent, ...]
    description: str = ""
    confirms: bool = True
    """A booking counts only if the user first affirmed its required and defaulted values."""

    def __post_init__(self) -> None:
        for kind, names, limit in (("slots", self.slot_names, MAX_SLOTS), ("intents", self.intent_names, MAX_INTENTS)):
            if not 0 < len(names) <= limit:
                raise InputError(f"service {self.name} has {len(names)} {kind}; it needs from 1 to {limit}")
            folded = [name.casefold() for name in names]  # as SQLite and a table's header compare them
            if len(set(folded)) < len(folded):
                raise InputError(f"service {self.name} has two {kind} named {max(folded, key=folded.count)!r}")
        for intent in self.intents:
            for slot in (*intent.inputs, *intent.offers):
                self.slot_index(slot)
            if stray := intent.defaults.keys() - set(intent.optional):
                raise InputError(f"intent {intent.name} has a default for {min(stray)!r}, which is not optional")

    @property
    def slot_names(self) -> list[str]:
        return [slot.name for slot in self.slots]

    @property
    def intent_names(self) -> list[str]:
        return [intent.name for intent in self.intents]

    def slot_index(self, name: str) -> int:
        if name not in self.slot_names:
            raise unknown(f"{self.name} slot", name, self.slot_names)
        return self.slot_names.index(name)

    def intent_index(self, name: str) -> int:
        if name not in self.intent_names:
            raise unknown(f"{self.name} intent", name, self.intent_names)
        return self.intent_names.index(name)

    def slot(self, name: str) -> Slot:
        return self.slots[self.slot_index(name)]

    def intent(self, name: str) -> Intent:
        return self.intents[self.intent_index(name)]

    def adopted_slots(self, search: Intent) -> list[str]:
        """The offered slots whose values pass to the service's other intents once the user takes an offer."""
        return [
            slot
            for slot in search.offers
            if any(slot in other.inputs for other in self.intents if other.name != search.name)
        ]
