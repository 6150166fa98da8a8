"""Stands in for the module of this name that ConvLab downloads: it converts between its two spellings of acts."""

from typing import Any

reverse_da_slot_name_map: dict[str, Any] = {
    "address": "Addr", "postcode": "Post", "price range": "Price", "entrance fee": "Fee", "open hours": "Open",
    "departure": "Depart", "destination": "Dest", "leave at": "Leave", "arrive by": "Arrive", "duration": "Time",
    "price": "Ticket", "train id": "Id", "book day": "Day", "book people": "People", "book stay": "Stay",
    "book time": "Time", "taxi": {"type": "Car", "phone": "Phone"},
}  # fmt: skip

_INTENTS = {"nooffer": "NoOffer", "nobook": "NoBook", "offerbook": "OfferBook"}
_SLOTS = {old.lower(): new for new, old in reverse_da_slot_name_map.items() if new != "taxi"}
_SLOTS |= {"car": "type", "none": ""}
_OWN_SLOTS = {("train", "day"): "day", ("train", "time"): "duration", ("attraction", "price"): "entrance fee"}
_VALUES = {"?": "", "none": "", "not mentioned": "", "do nt care": "dontcare", "do n't care": "dontcare"}


def old_slot(domain: str, slot: str) -> str:
    own = reverse_da_slot_name_map.get(domain, {})
    return own.get(slot) or reverse_da_slot_name_map.get(slot) or slot.capitalize() or "none"


def reverse_da(acts: dict[str, list[dict[str, str]]]) -> dict[str, list[list[str]]]:
    """From the unified format to MultiWOZ's own: `{"Hotel-Inform": [["Addr", ...]]}`."""
    labelled: dict[str, list[list[str]]] = {}
    for act in (act for group in acts.values() for act in group):
        domain, intent = act["domain"], act["intent"]
        label = f"{domain.capitalize()}-{_INTENTS.get(intent, intent.capitalize())}"
        value = act.get("value") or ("?" if intent == "request" else "none")
        pairs = labelled.setdefault(f"general-{intent}" if domain == "general" else label, [])
        pairs.append([old_slot(domain, act["slot"]), value])
    return labelled


def normalize_domain_slot_value(domain: str, slot: str, value: str) -> tuple[str, str, str]:
    """The other way. The caller keeps what it had if this raises."""
    domain, slot, value = domain.lower(), slot.lower(), value.strip()
    if slot == "notbook":
        raise KeyError(slot)
    return domain, _OWN_SLOTS.get((domain, slot), _SLOTS.get(slot, slot)), _VALUES.get(value, value)
