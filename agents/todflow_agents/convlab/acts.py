"""ConvLab's acts, `[intent, domain, slot, value]`, and how it spells our slots."""

from collections.abc import Iterable

from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError
from todflow_sim.readers.multiwoz.ontology import SERVICES

Acts = list[list[str]]

GENERAL = {"req_more": "reqmore", "goodbye": "bye", "greet": "greet", "welcome": "welcome"}


def check_corpus(corpus: Corpus) -> None:
    if corpus.name != "multiwoz":
        raise InputError(f"ConvLab plays only MultiWOZ, and the corpus is {corpus.name}. Add --corpus multiwoz.")


def their_slot(domain: str, slot: str) -> str:
    first, last = SERVICES[domain].intents[0], SERVICES[domain].intents[-1]
    if slot in last.inputs and slot not in first.inputs + first.offers:
        return f"book {slot}"
    return "type" if slot == "car" else slot.replace("_", " ")


def show(acts: Iterable[list[str]]) -> str:
    shown = (f"{domain}-{intent}({'='.join(filter(None, pair))})" for intent, domain, *pair in acts)
    return " ".join(shown).replace("()", "") or "(nothing)"
