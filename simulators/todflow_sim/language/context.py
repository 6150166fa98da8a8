"""What a listener knows before an utterance, and the logged utterances that language is learned from."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Act, Row, Turn

MAX_DIALOGUES = 3000  # learning takes time in proportion


class Context(Struct, frozen=True):
    service: str = ""
    """The active service. There is none at the start."""
    acts: Sequence[Act] = ()
    """The other speaker's previous turn."""
    rows: Sequence[Row] = ()
    """The rows in play, whose values are preferred: results, the entity, a receipt, the tracked values."""
    services: Sequence[str] = ()
    """The services that the user may turn to. Empty means any."""


def in_context(turns: Sequence[Turn], corpus: Corpus, services: Sequence[str] = ()) -> Iterator[tuple[Turn, Context]]:
    """The spoken turns of a dialogue, each with what came before it."""
    active, rows = "", list[Row]()
    last: dict[str, list[Act]] = {"user": [], "system": []}
    for turn in turns:
        if call := turn.call:
            slots = corpus.service(call.service).slots
            rows = [*call.results, call.parameters | {slot.name: call.reference for slot in slots if slot.reference}]
        else:
            yield turn, Context(active, last["system" if turn.speaker == "user" else "user"], rows, services)
            last[turn.speaker] = turn.acts
        active = (turn.acts and turn.acts[-1].service) or active


def training_turns(corpus: Corpus, train_split: str) -> list[tuple[Turn, Context]]:
    """The spoken turns of the training dialogues, or of an even sample of them."""
    numbers = corpus.select(train_split, train_split).tolist()
    size = min(len(numbers), MAX_DIALOGUES)
    dialogues = (corpus.dialogue(numbers[index * len(numbers) // size]) for index in range(size))
    return [pair for dialogue in dialogues for pair in in_context(dialogue.turns, corpus)]
