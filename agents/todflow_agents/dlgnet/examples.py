"""Training sequences: from logged and simulated dialogues to batches of tokens."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from todflow_agents.baselines import RuleAgent
from todflow_agents.dlgnet.blocks import Flow
from todflow_agents.dlgnet.codebook import SYMBOLS
from todflow_agents.dlgnet.config import DLGNetConfig, Source
from todflow_agents.dlgnet.labelling import exchanges, label
from todflow_agents.dlgnet.memory import Memory
from todflow_agents.dlgnet.model import Model
from todflow_agents.dlgnet.scribe import Scribe
from todflow_agents.dlgnet.templates import PLACEHOLDER, copied, fill, spoken_values
from todflow_agents.evaluation import play
from todflow_env.batch import DialogueBatch
from todflow_env.config import EnvConfig
from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Turn
from todflow_sim.engine.records import Array
from todflow_sim.language import load_language

IGNORED = -100  # a target that has no loss
WITHOUT_WORDS = 0.15  # the share of simulated turns shown without their utterance, as the `acts` view has them
FEW_SERVICES = 8  # up to here, a logged utterance is read without knowing its domain, as it is end to end
EPISODES = 256  # simulated at a time

_UNDERSTANDING = {"intents", "entities", "all_domains", "domains", "requestable"}
_DECISIONS = {"plans", "api_acts", "dlg_acts", "delex", "sys"}

Conversation = list[Flow]


class Example(NamedTuple):
    tokens: Array
    taught: Array
    """Whether each token counts in the loss."""


def _labelled(corpus: Corpus, turns: Sequence[Turn], k: int) -> Conversation:
    memory = Memory(corpus)
    return [label(memory, exchange, k) for exchange in exchanges(turns)]


def logged(corpus: Corpus, config: EnvConfig, split: str, k: int, n_turns: int, seed: int) -> list[Conversation]:
    """A split's dialogues, up to about `n_turns`. A log that has no words is given some."""
    language, rng = load_language(corpus, config.train_split), random.Random(seed)
    found: list[Conversation] = []
    for number in np.random.default_rng(seed).permutation(corpus.select(split, config.train_split, config.services)):
        if n_turns <= 0:
            break
        turns = corpus.dialogue(number).turns
        found.append(_labelled(corpus, [replace(turn, text=turn.text or language.say(turn, rng)) for turn in turns], k))
        n_turns -= len(found[-1])
    return found


def simulated(config: EnvConfig, k: int, n_turns: int, seed: int) -> list[Conversation]:
    """The rule agent's dialogues on the training split's goals, up to about `n_turns`."""
    batch = DialogueBatch(replace(config, split=None, mask="none", shaping=0.0, noise=0.0), EPISODES, record=True)
    found: list[Conversation] = []
    while n_turns > 0:
        for episode in play(RuleAgent(), batch, min(EPISODES, n_turns // 8 + 1), (seed + len(found) + 1) % 2**31):
            found.append(_labelled(batch.corpus, episode["dialogue"].turns, k))
            n_turns -= len(found[-1])
    return found


def reword(conversations: Iterable[Conversation], logs: Iterable[Conversation], seed: int) -> None:
    """Gives each turn the template of a logged one with the same acts, if any, so that the wording has one style."""

    def signature(flow: Flow) -> tuple[object, ...]:
        acts = ((act.label, act.slot, copied(act.value) or act.value) for act in flow.dlg_acts)
        return (*flow.domains, *acts)

    rng, templates = random.Random(seed), defaultdict(list)
    for flow in (flow for conversation in logs for flow in conversation):
        if set(PLACEHOLDER.findall(flow.delex)) == spoken_values(flow.dlg_acts).keys():
            templates[signature(flow)].append(flow.delex)
    for flow in (flow for conversation in conversations for flow in conversation):
        if len(options := templates.get(signature(flow), [])) > 1:
            flow.delex = rng.choice(options)
            flow.sys = fill(flow.delex, spoken_values(flow.dlg_acts))


def texts(conversations: Iterable[Conversation], spelled_values: bool) -> Iterator[str]:
    """What a tokenizer learns from."""
    for flow in (flow for conversation in conversations for flow in conversation):
        yield flow.usr
        yield flow.sys if spelled_values else PLACEHOLDER.sub(" ", flow.delex)


def encode(model: Model, config: DLGNetConfig, conversations: Iterable[Conversation], source: Source) -> list[Example]:
    """An example for each turn."""
    layout, rng, examples = model.layout, random.Random(0), []
    services = list(model.ontology.lexicons)
    blind = source == "logged" and len(services) <= FEW_SERVICES
    slots = {"search", "booking"} if layout.state == "predicted" else set()
    symbols = {model.codebook[symbol] for symbol in SYMBOLS}
    for conversation in conversations:
        for position, flow in enumerate(conversation):
            flow = replace(flow, usr="") if source == "simulated" and rng.random() < WITHOUT_WORDS else flow
            scribe = Scribe(model.codebook, model.ontology, layout, flow.usr, services if blind else flow.domains)
            tokens = scribe.context(conversation[:position], source)
            taught = [False] * len(tokens)
            written = _DECISIONS | (_UNDERSTANDING | slots if flow.usr else set())
            for name, block in scribe.turn(flow, source):
                # With one result, an act's value is no choice. A marker always is one, since it ends the block before.
                forced = symbols if name == "dlg_acts" and layout.k == 1 else ()
                taught += [True][: len(block)] + [name in written and token not in forced for token in block[1:]]
                tokens += block
            kept = slice(-layout.max_length, None)
            examples.append(Example(np.array(tokens[kept], np.int32), np.array(taught[kept]) | (config.loss == "all")))
    return examples


def pad(
    batch: Sequence[Example], length: int, pool: Sequence[Example], rng: np.random.Generator
) -> tuple[Array, Array]:
    """Tokens and their targets. Random informative padding: what fills a row is other conversations, at random."""
    tokens, targets = np.empty((len(batch), length), np.int64), np.full((len(batch), length), IGNORED)
    for row, example in enumerate(batch):
        start = length - len(example.tokens)
        tokens[row, start:] = example.tokens
        targets[row, start:] = np.where(example.taught, example.tokens, IGNORED)
        while start:
            filler = pool[int(rng.integers(len(pool)))].tokens[-start:]
            tokens[row, start - len(filler) : start] = filler
            start -= len(filler)
    return tokens[:, :-1], targets[:, 1:]
