"""MultiWOZ 2.2's files: states in SGD's format, acts in a file of their own, and no goals."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from msgspec import Struct

from todflow_sim.readers.multiwoz.ontology import SERVICES, slot_name
from todflow_sim.readers.multiwoz.turns import AnnotatedTurn, RawActs
from todflow_sim.readers.sgd_format import RawDialogue
from todflow_sim.readers.source import Source
from todflow_sim.splits import split_name


class TurnActs(Struct, gc=False):
    dialog_act: RawActs = {}


def read_logs(source: Source) -> Iterator[tuple[str, str, list[AnnotatedTurn]]]:
    """Each dialogue's split, id and turns."""
    acts = source.decode(source.find(r"dialog_acts\.json")[0], dict[str, dict[int, TurnActs]])
    for name in source.find(r"dialogues_\d+\.json"):
        for raw in source.decode(name, list[RawDialogue]):
            log = list(_annotated_turns(raw, acts.get(raw.dialogue_id, {})))
            yield split_name(PurePosixPath(name).parent.name), raw.dialogue_id.removesuffix(".json"), log


def _annotated_turns(raw: RawDialogue, acts: dict[int, TurnActs]) -> Iterator[AnnotatedTurn]:
    for index in range(0, len(raw.turns) - 1, 2):
        user, system = raw.turns[index : index + 2]
        state = {
            frame.service: {
                slot: values[0]
                for key, values in frame.state.slot_values.items()
                if values and (slot := slot_name(frame.service, key))
            }
            for frame in user.frames
            if frame.state and frame.service in SERVICES
        }
        user_acts, system_acts = (acts.get(position, TurnActs()).dialog_act for position in (index, index + 1))
        yield AnnotatedTurn(user.utterance, user_acts, state, system.utterance, system_acts, booked=None)
