"""Delexicalised responses: the classes of their placeholders, and the form in which BLEU compares them."""

import re
from functools import cache, lru_cache

from sacremoses import MosesDetokenizer, MosesTokenizer

from todflow_sim.readers.multiwoz.ontology import SERVICES

# Each class's other spellings, without separators, a domain or a leading "value" or "book".
_SPELLINGS = {
    "name": "",
    "trainid": "id train",
    "phone": "",
    "address": "addr",
    "postcode": "post",
    "reference": "ref",
    "area": "",
    "time": "duration leave leaveat arrive arriveby",
    "day": "",
    "place": "departure depart destination dest",
    "food": "",
    "price": "pricerange entrancefee fee ticket",
    "count": "stars people stay choice",
    "type": "car cartype",
    "internet": "",
    "parking": "",
    "department": "",
    "openhours": "open",
}
PLACEHOLDER_CLASSES = tuple(_SPELLINGS)

_CLASS_OF = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others.split())}
_QUALIFIED = re.compile(rf"(?P<owner>value|{'|'.join(SERVICES)})?(?:booking|book)?(?P<slot>.+)")
_PLACEHOLDER = re.compile(r"\[([\w\s-]+)\](?:-?e?s\b)?")
_SUFFIX = re.compile(r" ?-(?:s|ly)\b")  # the first release's preprocessing wrote "hotel -s" and "cheap -ly"


def normalise_placeholders(response: str) -> str:
    """The response in lower case, with each placeholder named by its class: `[Hotel_Name]s` becomes `[name]`.

    A placeholder of no class is dropped, as the standard scorer drops it.
    """

    def rename(placeholder: re.Match[str]) -> str:
        name = _class_of(placeholder[1])
        return f"[{name}]" if name else ""

    return _SUFFIX.sub("", _PLACEHOLDER.sub(rename, response.lower()))


def placeholder_classes(response: str) -> set[str]:
    """The classes of the placeholders in a response, however they are spelled."""
    return {name for spelling in _PLACEHOLDER.findall(response.lower()) if (name := _class_of(spelling))}


@lru_cache(maxsize=1 << 16)  # systems repeat themselves, and Moses is most of the cost of scoring
def bleu_form(response: str) -> str:
    """The response with one word for each placeholder, and its spacing evened out by a round trip through Moses."""
    tokenizer, detokenizer = _moses()
    # Capitals keep the placeholder NAME apart from the word "name".
    words = _PLACEHOLDER.sub(lambda placeholder: placeholder[1].upper(), normalise_placeholders(response))
    return detokenizer.detokenize(tokenizer.tokenize(words, escape=False), unescape=False)


@lru_cache(maxsize=1024)
def _class_of(spelling: str) -> str | None:
    parts = _QUALIFIED.fullmatch(re.sub(r"[\W_]", "", spelling))
    if parts is None or (parts["slot"] == "id" and parts["owner"] not in (None, "value", "train")):
        return None  # a restaurant's id is a row number, and offers no train
    return _CLASS_OF.get(parts["slot"])


@cache
def _moses() -> tuple[MosesTokenizer, MosesDetokenizer]:
    return MosesTokenizer("en"), MosesDetokenizer("en")
