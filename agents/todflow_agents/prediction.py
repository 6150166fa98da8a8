"""Next-act prediction: how well an agent foresees each step of logged dialogues, given the true history."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from todflow_agents.conditioning import Conditions, condition, restrict
from todflow_agents.logs import annotated_steps, logged_masks, observe
from todflow_agents.protocol import Agent, Percept
from todflow_env.bits import act_bits, unpack
from todflow_env.config import EnvConfig
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Act, Turn
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.tracked import TrackedState

Groups = Literal["paper", "all"] | list[str]
"""Sets of services, each written `hotel+train`. `paper` is the paper's if the corpus has them, and otherwise `all`."""

PAPER_GROUPS = (
    """Banks_1 Buses_1 Buses_2 Calendar_1 Events_1 Events_2 Flights_1 Flights_2 Homes_1 Hotels_1 Hotels_2 Hotels_3
    Media_1 Movies_1 Music_1 Music_2 RentalCars_1 RentalCars_2 Restaurants_1 RideSharing_1 RideSharing_2 Services_1
    Services_2 Services_3""",
    """attraction hotel restaurant taxi train attraction+hotel attraction+restaurant attraction+train hotel+train
    hotel+restaurant restaurant+train attraction+restaurant+taxi attraction+hotel+taxi hotel+restaurant+taxi""",
)


class PredictionScore(Struct):
    f1: float
    """Micro-F1 over the acts of each group's steps, and then the unweighted mean over the groups."""
    precision: float
    recall: float
    steps: int
    groups: dict[str, float]
    """The F1 of each."""


def _group_name(services: Sequence[str]) -> str:
    return "+".join(sorted(services))


def _wanted(corpus: Corpus, groups: Groups) -> set[str] | None:
    if isinstance(groups, list):
        return {_group_name([corpus.service(name.strip()).name for name in group.split("+")]) for group in groups}
    services = {service.name for service in corpus.services}
    known = (set(own.split()) for own in PAPER_GROUPS if services.issuperset(own.replace("+", " ").split()))
    return next(known, None) if groups == "paper" else None


class Benchmark:
    """The logged steps of some dialogues, in groups by their set of services.

    With `turns`, a sample of that many steps, drawn evenly from the groups because they weigh the same in the score.
    """

    def __init__(
        self, corpus: Corpus, numbers: Array, groups: Groups = "paper", turns: int | None = None, seed: int = 0
    ) -> None:
        wanted = _wanted(corpus, groups)
        names = {number: _group_name(corpus.visited(number)) for number in numbers.tolist()}
        kept = [number for number, name in names.items() if name and (wanted is None or name in wanted)]
        steps = annotated_steps(corpus, np.array(kept, np.int64))
        if len(steps) == 0:
            raise InputError("there is no logged step in this split, these services and these groups; try groups=all")
        group_of = np.array([names[number] for number in steps.dialogue.tolist()])
        chosen = np.arange(len(steps)) if turns is None else _even_sample(group_of, turns, seed)
        self.corpus, self.steps = corpus, steps[chosen]
        self.groups, self.group_of = np.unique(group_of[chosen], return_inverse=True)
        self.logged = unpack(self.steps.acts, corpus.n_slots)
        self.observations = observe(corpus, self.steps)[0]

    @cached_property
    def histories(self) -> list[list[Turn]]:
        turns = {number: self.corpus.dialogue(number).turns for number in set(self.steps.dialogue.tolist())}
        return [turns[number][:end] for number, end in zip(self.steps.dialogue, self.steps.position, strict=True)]

    @cached_property
    def states(self) -> list[list[TrackedState]]:
        return observe(self.corpus, self.steps, tracked=True)[1]

    def predict(
        self,
        agent: Agent,
        config: EnvConfig,
        conditions: Conditions = "both",
        progress: Callable[[int, int], None] | None = None,
    ) -> PredictionScore:
        """Scores an agent under the config's graph and mask mode, which mean what they mean in the environment.

        Each dialogue has a row of its own, and its steps come in order, so an agent may remember.
        """
        masks = restrict(logged_masks(self.corpus, self.steps, config), conditions)
        _, first, row_of = np.unique(self.steps.dialogue, return_index=True, return_inverse=True)
        rounds = np.arange(len(self.steps)) - first[row_of]
        actions, n_elsewhere = np.zeros_like(self.logged), np.zeros(len(self.steps), np.int64)
        agent.reset(np.arange(len(first)))
        for current in range(rounds.max() + 1):
            now = np.flatnonzero(rounds == current)
            decided: Any = agent.act(self._percept(agent, now, row_of[now], masks[now]))
            if len(decided) == len(now) and isinstance(decided[0], Turn):
                for step, turn in zip(now.tolist(), decided, strict=True):
                    actions[step], n_elsewhere[step] = self._read(turn, step, config.train_split)
            elif np.shape(decided) == masks[now].shape:
                bits = np.asarray(decided) > 0.5
                actions[now] = condition(bits, masks[now]) if config.mask == "enforce" else bits
            else:
                expected = f"{len(now)} turns, or bits of shape {masks[now].shape}"
                raise InputError(f"the agent's act() returned shape {np.shape(decided)}; expected {expected}")
            if progress:
                progress(int((rounds <= current).sum()), len(rounds))
        return self.score(actions, n_elsewhere)

    def score(self, actions: Array, n_elsewhere: Array | int = 0) -> PredictionScore:
        """Scores a row of action bits for each step. An act about another service than the active one never matches."""
        hits = np.bincount(self.group_of, (actions & self.logged).sum(axis=1))
        predicted = np.bincount(self.group_of, actions.sum(axis=1) + n_elsewhere)
        logged = np.bincount(self.group_of, self.logged.sum(axis=1) + self.steps.n_elsewhere)
        f1 = 2 * hits / np.maximum(predicted + logged, 1)
        precision, recall = (float(np.mean(hits / np.maximum(total, 1))) for total in (predicted, logged))
        by_group = dict(zip(self.groups.tolist(), f1.tolist(), strict=True))
        return PredictionScore(float(f1.mean()), precision, recall, len(self.steps), by_group)

    def _percept(self, agent: Agent, steps: Array, rows: Array, masks: Array) -> Percept:
        percept = Percept(rows, self.observations[steps], masks, self.steps.service[steps])
        if agent.view == "acts":
            percept.histories = [list(self.histories[step]) for step in steps]
            percept.states = [self.states[step] for step in steps]
        elif agent.view == "text":
            percept.observations = percept.observations[:, :0]
            percept.histories = [list(map(_as_text, self.histories[step])) for step in steps]
        return percept

    def _read(self, turn: Turn, step: int, train_split: str) -> tuple[Array, int]:
        """The bits of an agent's own turn, and how many more acts it has about other services."""
        service, acts = self.corpus.services[self.steps.service[step]], turn.acts
        if call := turn.call:
            books = self.corpus.service(call.service).intent(call.intent).transactional
            acts = [Act("book" if books else "search", service=call.service)]
        elif turn.text and not acts:
            from todflow_sim.language import Context, load_language

            context = Context(service.name, last_user_acts(self.histories[step]))
            acts = load_language(self.corpus, train_split).understand([turn.text], "system", [context])[0]
        elsewhere = {(act.service, act.type, act.slot) for act in acts if act.service not in ("", service.name)}
        return act_bits(acts, service, self.corpus.n_slots), len(elsewhere)


def last_user_acts(history: Sequence[Turn]) -> list[Act]:
    return next((turn.acts for turn in reversed(history) if turn.speaker == "user"), [])


def _as_text(turn: Turn) -> Turn:
    if not (turn.text or turn.call):
        raise InputError("the agent reads text, and this corpus's logs have none")
    return turn if turn.call else Turn(turn.speaker, text=turn.text)


def _even_sample(group_of: Array, size: int, seed: int) -> Array:
    """Takes a step at random from each group in turn, so a larger sample holds a smaller one."""
    shuffled = np.random.default_rng(seed).permutation(len(group_of))
    ranks = np.empty(len(group_of), np.int64)
    for group in np.unique(group_of):
        members = group_of[shuffled] == group
        ranks[members] = np.arange(members.sum())
    return np.sort(shuffled[np.argsort(ranks, kind="stable")[:size]])
