"""The tracker's state in strings."""

from msgspec import Struct

from todflow_sim.codec import Codec
from todflow_sim.dialogue import Row
from todflow_sim.engine.bits import members
from todflow_sim.engine.records import NONE, Record


class TrackedState(Struct):
    """What the tracker holds for one service."""

    service: str
    intent: str | None
    values: Row
    confidence: dict[str, float]
    results: list[Row]
    entity: Row | None


def tracked_states(codec: Codec, state: Record) -> list[TrackedState]:
    """The state of each service that a dialogue has touched, the active one last."""
    positions = sorted(range(state.n_frames), key=lambda position: position == state.active)
    return [_decode(codec, state.frames[position]) for position in positions]


def _decode(codec: Codec, frame: Record) -> TrackedState:
    service = codec.services[frame.service]
    return TrackedState(
        service.name,
        service.intents[frame.intent].name if frame.intent != NONE else None,
        codec.values(frame.service, frame.filled, frame.values),
        {service.slots[slot].name: float(frame.confidence[slot]) for slot in members(frame.filled)},
        [codec.row(frame.service, result) for result in frame.rows[: frame.n_rows]],
        codec.row(frame.service, frame.row) if frame.row != NONE else None,
    )
