"""What is known of values beforehand: which a slot can take, and where an utterance mentions them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Row
from todflow_sim.language.context import training_turns
from todflow_sim.language.lexicon import Lexicon, Mention, build_lexicons, collect_pools, flags
from todflow_sim.language.text import Tokens, key, words
from todflow_sim.values import DONTCARE

MAX_CATEGORIES = 8  # a slot with no more values may take one that the user implies: "upscale", "just me"
FAMILIAR = 3  # uses of a word in the logs
MAX_CHARACTERS = 600  # of an utterance; the rest goes unheard


class Ontology(Struct):
    lexicons: dict[str, Lexicon]
    categories: dict[str, dict[str, list[str]]]
    """By service and slot, the values that need no mention."""
    familiar: set[str]
    """The logged users' words. Any other may be a value that no table has, such as a cuisine that nobody serves."""

    @classmethod
    def learn(cls, corpus: Corpus, train_split: str) -> "Ontology":
        turns = [turn for turn, _ in training_turns(corpus, train_split)]
        pools = collect_pools(corpus, turns)
        categories = {}
        for service in corpus.services:
            own, rows = pools[service.name], corpus.table(service.name)
            # The schema and the table are cleaner than the logs.
            listed = {
                slot.name: list(dict.fromkeys([*slot.values, *(row[slot.name] for row in rows if slot.name in row)]))
                for slot in service.slots
            }
            few = {slot: values for slot, values in listed.items() if len(values) <= MAX_CATEGORIES}
            few |= {slot: list(spellings.values()) for slot, spellings in flags(own).items()}
            inputs = {slot for intent in service.intents for slot in intent.inputs}
            categories[service.name] = {slot: [DONTCARE, *few.get(slot, ())] for slot in listed if slot in inputs}
        used = Counter(word for turn in turns if turn.speaker == "user" for word in words(turn.text))
        return cls(build_lexicons(pools, turns), categories, {word for word, n in used.items() if n >= FAMILIAR})

    def mentions(self, text: str, services: Sequence[str]) -> tuple[Tokens, list[Mention]]:
        """The values in an utterance, as any of the services would read them. Known and longer ones win."""
        tokens = Tokens(text[:MAX_CHARACTERS])
        found = [mention for service in services for mention in self.lexicons[service].mentions(tokens)]
        for at, word in enumerate(tokens.words if self.familiar else ()):
            if word not in self.familiar and word.isalpha() and len(word) > 3:
                kinds = (pair for service in services for pair in self.lexicons[service].kinds.items())
                found.append(Mention(at, at + 1, "new", {slot: word for slot, kind in kinds if kind == "text"}))
        kept: list[Mention] = []
        for mention in sorted(found, key=lambda one: (one.kind == "new", one.start - one.end)):
            rival = next((one for one in kept if one.start < mention.end and one.end > mention.start), None)
            if rival is None:
                kept.append(mention._replace(values=dict(mention.values)))
            elif rival[:2] == mention[:2] and (mention.kind == "new") == (rival.kind == "new"):
                rival.values.update(mention.values | rival.values)
        return tokens, sorted(kept, key=lambda one: one.start)

    def implied(self, services: Iterable[str]) -> dict[str, list[str]]:
        """Each slot that a user can fill, with the values that need no mention."""
        merged: dict[str, list[str]] = {}
        for service in services:
            for slot, values in self.categories[service].items():
                merged[slot] = list(dict.fromkeys([*merged.get(slot, ()), *values]))
        return merged

    def earlier(self, slot: str, services: Sequence[str], said: Sequence[tuple[str, str]], taken: Row) -> str:
        """What "the same" would mean for a slot: the latest value said that it can take, its own before another's."""
        lexicons = [self.lexicons[service] for service in services if slot in self.categories[service]]
        for _, value in [*(pair for pair in reversed(said) if pair[0] == slot), *reversed(said)]:
            if value not in taken.values() and (phrase := key(value)):
                for lexicon in lexicons:
                    if spelled := lexicon.resolve(phrase)[1].get(slot):
                        return spelled
        return ""
