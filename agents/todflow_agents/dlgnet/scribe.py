"""Writes blocks as tokens. Training and decoding share it, so the model is played on what it was shown."""

from collections.abc import Sequence
from itertools import groupby

from todflow_agents.dlgnet.blocks import BLOCKS, DialogueAct, Flow, Results
from todflow_agents.dlgnet.codebook import (
    CONVERSATION_SEP,
    COUNTS,
    EARLIER,
    END_OF_VALUE,
    PLAIN_VALUES,
    SYMBOLS,
    TURN_SEP,
    Codebook,
)
from todflow_agents.dlgnet.config import Layout, Source
from todflow_agents.dlgnet.ontology import Ontology
from todflow_agents.dlgnet.templates import PLACEHOLDER, spoken_values
from todflow_sim.dialogue import Row
from todflow_sim.language.text import tidy
from todflow_sim.values import UNKNOWN

SEVERAL = 9  # results
MENTION_WORDS = 2
TURN_ROOM = 3 / 8  # of `max_length`, which earlier turns leave for the current one


class Scribe:
    """For one turn, whose utterance may be about any of `services`."""

    def __init__(self, codebook: Codebook, ontology: Ontology, layout: Layout, usr: str, services: Sequence[str]):
        self.codebook, self.ontology, self.layout, self.services = codebook, ontology, layout, services
        self.hidden, self.symbolic = layout.hidden, layout.values == "symbols"
        self.utterance, self.mentions = ontology.mentions(usr, services)
        self.symbols: dict[str, int] = {}
        """By value. The utterance's mentions have the first numbers."""
        self._n_symbols = len(self.mentions)

    def context(self, past: Sequence[Flow], source: Source) -> list[int]:
        """What precedes the turn."""
        book, layout, tokens = self.codebook, self.layout, list[int]()
        if layout.history:
            for flow in past[-layout.history :]:
                scribe = Scribe(book, self.ontology, layout, flow.usr, flow.domains)
                tokens += (token for _, block in scribe.turn(flow, source) for token in block)
            return [book[CONVERSATION_SEP], *tokens[-int(layout.max_length * (1 - TURN_ROOM)) :]]
        for flow in [flow for flow in past if flow.domains][-1:]:
            tokens = [book[flow.domains[0]], book[flow.active_intent], *self._acts(flow.dlg_acts, values=False)]
        return [book[CONVERSATION_SEP], *tokens, book[TURN_SEP]]

    def turn(self, flow: Flow, source: Source) -> list[tuple[str, list[int]]]:
        """Each block's name and tokens."""
        blocks = []
        for name in BLOCKS:
            if name == "plans" and flow.domains:
                blocks.append(("source", [self.codebook[f"{source}:"]]))
            blocks.append((name, self.block(name, flow)))
        return [*blocks, ("end", [self.codebook[TURN_SEP]])]

    def block(self, name: str, flow: Flow) -> list[int]:
        book, content = self.codebook, getattr(flow, name)
        if not content or name in self.hidden:
            return []
        if name == "usr":
            tokens = self._utterance()
        elif name == "entities":
            tokens = self._entities(content)
        elif name == "dlg_acts":
            tokens = self._acts(content)
        elif name == "delex":
            tokens = self._text(content)
        elif name == "sys":
            tokens = self._text(flow.delex, spoken_values(flow.dlg_acts)) if self.symbolic else [*book.words(content)]
        elif isinstance(content, Results):
            tokens = self._results(content)
        elif isinstance(content, dict):
            tokens = self.pairs(content)
        else:
            tokens = [book[keyword] for keyword in ([content] if isinstance(content, str) else content)]
        return [book[f"{name}:"], *tokens]

    def value(self, value: str) -> list[int]:
        book = self.codebook
        if value.lower() in PLAIN_VALUES:
            return [book[f"={value.lower()}"]]
        if not self.symbolic:
            return [*book.words(value), book[END_OF_VALUE]]
        if value not in self.symbols:
            self.symbols[value] = self._symbol(self._n_symbols)
            self._n_symbols += 1
        return [self.symbols[value]]

    def entity(self, slot: str, value: str) -> list[int]:
        """With symbols, an entity points at its mention. One that has none is a category, or was said earlier."""
        if not self.symbolic or not self.utterance.words:
            return self.value(value)
        if (number := self.mention_of(slot, value)) is not None:
            return [self._symbol(number)]
        implied = any(value in self.ontology.categories[service].get(slot, ()) for service in self.services)
        return [self.codebook[f"={value.lower()}" if implied else EARLIER]]

    def mention_of(self, slot: str, value: str) -> int | None:
        wanted = value.lower()
        found = (number for number, one in enumerate(self.mentions) if one.values.get(slot, "").lower() == wanted)
        return next(found, None)

    def pairs(self, row: Row) -> list[int]:
        return [token for slot, value in row.items() for token in (self.codebook[slot], *self.value(value))]

    def _symbol(self, number: int) -> int:
        return self.codebook[SYMBOLS[number % len(SYMBOLS)]]

    def _utterance(self) -> list[int]:
        book, utterance, tokens, done = self.codebook, self.utterance, list[int](), 0
        for number, (start, end, kind, values) in enumerate(self.mentions if self.symbolic else ()):
            tokens += book.words(utterance.said(done, start)) if start > done else ()
            # The words stay, if they are common ones, since a mention may be false: "that one".
            words = [word for word in book.words(utterance.said(start, end)) if word not in book.unspeakable]
            hint = min(values) if kind == "text" else kind
            tokens += self._symbol(number), book[hint], *(words[:MENTION_WORDS] if kind not in ("time", "date") else ())
            done = end
        size = len(utterance.words)
        return [*tokens, *(book.words(utterance.said(done, size)) if size > done else ())]

    def _entities(self, entities: Row) -> list[int]:
        """In the order of their mentions, so that the model reads the utterance from left to right."""
        places = {slot: self.mention_of(slot, value) for slot, value in entities.items()}
        tokens: list[int] = []
        for slot in sorted(entities, key=lambda slot: len(self.mentions) if (at := places[slot]) is None else at):
            tokens += self.codebook[slot], *self.entity(slot, entities[slot])
            if self.symbolic and places[slot] is not None:
                self.symbols.setdefault(entities[slot], tokens[-1])
        return tokens

    def _results(self, results: Results) -> list[int]:
        book, count = self.codebook, results.count
        counted = [book[COUNTS[min(count, 4) + (count > SEVERAL)]]] if self.symbolic else self.value(str(count))
        rows = (token for row in results.rows for token in (book["row"], *self.pairs(row)))
        # The status comes last, next to the acts that depend on it.
        return [*rows, *counted, book[results.status]]

    def _acts(self, acts: Sequence[DialogueAct], values: bool = True) -> list[int]:
        tokens = []
        for label, group in groupby(acts, lambda act: act.label):
            tokens.append(self.codebook[label])
            for act in group:
                tokens += [self.codebook[act.slot]] if act.slot else []
                tokens += self.value(act.value) if values and act.slot and act.value else []
        return tokens

    def _text(self, template: str, values: Row | None = None) -> list[int]:
        """A template. With `values`, the response that it makes, in which they stand as symbols."""
        book, tokens = self.codebook, list[int]()
        for position, piece in enumerate(PLACEHOLDER.split(tidy(template))):
            if position % 2 == 0:
                tokens += book.words(piece)
            else:
                tokens += [book[f"[{piece}]"]] if values is None else self.value(values.get(piece, UNKNOWN))
        return tokens
