"""Says turns: covers their acts with mined templates, and with the schema's where there are none."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from todflow_sim.dialogue import Row, Turn
from todflow_sim.errors import unknown
from todflow_sim.language.mining import Entry, skeleton
from todflow_sim.language.wording import TOPIC, Label, label, labels, templates
from todflow_sim.schema import Service

MAX_PLANS = 100_000  # a random policy never repeats itself


class Mined(Struct):
    entries: list[Entry]
    flags: dict[str, dict[str, Row]]


class _Sentence(NamedTuple):
    templates: Sequence[str]
    acts: Sequence[int]
    """The position in the turn of the act for each `{n}`."""


class Phrasebook:
    def __init__(self, services: Sequence[Service], mined: Mined) -> None:
        self.services = {service.name: service for service in services}
        self.flags: dict[str, dict[str, Row]] = mined.flags | {"": {}}
        self._mined = {(entry.speaker, entry.service, entry.labels): entry.templates for entry in mined.entries}
        self._plans: dict[tuple[str, tuple[tuple[str, Label], ...]], list[_Sentence]] = {}

    def realise(self, turn: Turn, rng: random.Random, values: Sequence[str]) -> str:
        """The turn's sentences, with `values[n]` wherever the value of its act n is copied."""
        if turn.call:
            return ""
        said = tuple([(act.service, label(act, self.flags.get(act.service, {}))) for act in turn.acts])
        if (plan := self._plans.get((turn.speaker, said))) is None:
            if len(self._plans) >= MAX_PLANS:
                self._plans.clear()
            plan = self._plans[turn.speaker, said] = list(self._plan(turn.speaker, said))
        return " ".join([rng.choice(options).format(*[values[act] for act in acts]) for options, acts in plan])

    def _plan(self, speaker: str, said: Sequence[tuple[str, Label]]) -> Iterator[_Sentence]:
        if not said:
            yield _Sentence(templates(speaker, Label(""), None, {}), ())
        own, current = [one for _, one in said], ""
        for name, part in groupby(range(len(said)), lambda position: said[position][0]):
            if name and name not in self.services:
                raise unknown("service", name, self.services)
            positions = list(part)
            if speaker == "user" and current and name and own[positions[0]].type != "inform_intent":
                yield _Sentence(templates(speaker, Label(TOPIC), self.services[name], {}), ())
            current = name or current
            yield from self._cover(speaker, name, own, positions)

    def _cover(self, speaker: str, service: str, said: Sequence[Label], positions: list[int]) -> Iterator[_Sentence]:
        """Takes, again and again, the longest run of acts that has mined templates."""
        previous = ""
        while positions:
            for size in range(min(len(positions), 8), 0, -1):
                run = sorted(positions[:size], key=said.__getitem__)
                group = tuple(said[position] for position in run)
                if options := self._mined.get((speaker, service, group)) or self._mined.get((speaker, "", group), []):
                    break
            more = group[0].type == previous and group[0].type in ("offer", "confirm")
            if size == 1 and (more or len(options) < 3):
                made = templates(speaker, group[0], self.services.get(service), self.flags[service], more)
                options = made if more else options + made
            yield _Sentence(options, run)
            previous, positions = said[positions[size - 1]].type, positions[size:]

    @cached_property
    def vocabulary(self) -> set[str]:
        """The words of the mined templates."""
        return set(skeleton(" ".join(template for mined in self._mined.values() for template in mined)))

    def phrases(self, speaker: str, service: str) -> Iterator[tuple[str, tuple[Label, ...], bool]]:
        """Every template for a service, with its labels and whether it was made from the schema."""
        schema, flags = self.services[service], self.flags[service]
        for one in (*labels(speaker, schema, flags), Label("")):
            made = templates(speaker, one, schema, flags)
            made += templates(speaker, one, schema, flags, more=True) if one.type in ("offer", "confirm") else []
            yield from ((template, (one,), True) for template in dict.fromkeys(made))
        for (who, scope, group), mined in self._mined.items():
            if who == speaker and scope in (service, ""):
                yield from ((template, group, False) for template in mined)

    def openings(self) -> Iterator[tuple[str, str, tuple[Label, ...], bool]]:
        """The templates with which a user turns to a service, each after that service's name."""
        for name, service in self.services.items():
            for one in (Label(TOPIC), *(Label("inform_intent", "", intent) for intent in service.intent_names)):
                yield from ((name, template, (one,), True) for template in templates("user", one, service, {}))
        for (_, name, group), mined in self._mined.items():
            if [one.type for one in group if not one.slot] == ["inform_intent"]:
                yield from ((name, template, group, False) for template in mined)
