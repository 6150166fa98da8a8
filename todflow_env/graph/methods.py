"""The ways to learn a graph, each with its settings."""

from typing import Annotated

from msgspec import Meta, Struct

Share = Annotated[float, Meta(gt=0, le=1)]
Decay = Annotated[float, Meta(ge=0, lt=1)]
LeafShare = Annotated[float, Meta(ge=0, le=0.5)]
Count = Annotated[int, Meta(gt=0)]


class Method(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="method"):
    can_only: bool = False
    """Learn no Shd conditions, so that nothing is forced. BC and MSG2 have none in any case."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Pooled(Method, frozen=True, tag="pooled"):
    """One set of rules for all slots and services, on the tracked state and the latest turns."""

    threshold: Share = 0.005
    """An act is allowed where the logs have it at least this often."""
    certainty: Share = 0.99
    """An act is forced where the logs have it at least this often."""
    literal_cost: Annotated[float, Meta(ge=0)] = 0.02
    """A literal has to change this share of the cases in which its act is allowed."""
    min_leaf: Count = 20
    cumulative: bool = False
    """Rules may use what was ever said, beside the tracked state and the latest turns."""


class Paper(Method, frozen=True, tag="paper"):
    """TOD-Flow as published, with its settings for SGD."""

    positive_weight: Annotated[float, Meta(gt=0)] = 3.0
    """Of a step with the act, against at most 1 for a step without. The paper's alpha is about its inverse."""
    forward_decay: Decay = 0.8
    """A step without the act weighs at most `1 - forward_decay ** n` if the act comes n steps later."""
    backward_decay: Decay = 0.95
    """Likewise if the act came n steps earlier."""
    depth: Count = 12
    min_leaf_share: LeafShare = 0.0003
    certainty: Share = 0.9
    """The score that a Shd condition has to exceed: its precision, less a little for each literal."""


class BC(Method, frozen=True, tag="bc"):
    """Behaviour cloning: an act is allowed where a tree predicts it."""

    depth: Count = 8
    min_leaf_share: LeafShare = 0.02


class MSG2(Method, frozen=True, tag="msg2"):
    """An act waits for one or two statuses that tend to come just before it."""

    order: Annotated[float, Meta(ge=0.5, le=1)] = 0.85
    """One event precedes another if more than this share of the evidence has them in that order."""


Learner = Pooled | Paper | BC | MSG2
METHODS: dict[str, Learner] = {learner.name: learner for learner in (Pooled(), Paper(), BC(), MSG2())}
