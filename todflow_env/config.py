"""The environment's settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from todflow_env.graph.control import with_rules
from todflow_env.graph.grounding import check_fit
from todflow_env.graph.learning import METHODS, Learner, Pooled, corpus_graph
from todflow_env.graph.model import FlowGraph, Speaker
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError, SettingError
from todflow_sim.personas import Persona
from todflow_sim.world import Reward, Share

T = TypeVar("T")
Weight = Annotated[float, Meta(ge=0)]
MaskMode = Literal["enforce", "advise", "none"]


class Shaping(Struct, frozen=True, forbid_unknown_fields=True):
    potential: Weight = 0.02
    """For each of the graph's preconditions that comes to hold. It leaves the best policy unchanged."""
    violation: Weight = 0.01
    """The penalty for each act against the graph."""
    discount: Share = 0.99
    """The learner's, which the potential needs."""


class EnvConfig(Struct, frozen=True, forbid_unknown_fields=True):
    corpus: str = "demo"
    """`demo`, `sgd`, `multiwoz`, or the path of a domain."""
    data: str | None = None
    """Where SGD or MultiWOZ is. Without it, they are downloaded."""
    split: str | None = None
    """Whose goals are played. By default, the training split's."""
    train_split: str = "train"
    """Whose dialogues teach the graph and the user."""
    services: tuple[str, ...] | None = None
    """Play only goals that keep to these."""
    goals: Annotated[int, Meta(gt=0)] | None = None
    """Play this many goals sampled from the database, in place of a split's."""
    mask: MaskMode = "enforce"
    shaping: Weight | Shaping = 0.0
    """A number scales the default weights."""
    reward: Reward = field(default_factory=Reward)
    noise: Share = 0.0
    user: str = "typical"
    graph: str | Learner = field(default_factory=Pooled)
    """A graph file, or how to learn one: a method's name, or its settings."""
    rules: str | tuple[str, ...] = ()
    """Rules in plain text to add to the graph: sentences, or files of them."""

    def __post_init__(self) -> None:
        if isinstance(self.graph, str) and self.graph in METHODS:
            msgspec.structs.force_setattr(self, "graph", METHODS[self.graph])

    def load_graph(self, corpus: Corpus, speakers: Sequence[Speaker] = ("system",)) -> FlowGraph:
        """The graph, with the rules added."""
        if isinstance(self.graph, str):
            graph = FlowGraph.load(self.graph)
            try:
                check_fit(graph, corpus)
            except InputError as error:
                raise InputError(f"{self.graph}: {error}") from None
        else:
            graph = corpus_graph(corpus, self.train_split, self.graph, speakers)
        return with_rules(graph, self.rules, corpus)

    @property
    def shaping_weights(self) -> Shaping:
        if isinstance(self.shaping, Shaping):
            return self.shaping
        return Shaping(Shaping().potential * self.shaping, Shaping().violation * self.shaping)


def convert(settings: dict[str, Any], kind: type[T]) -> T:
    """Checks settings, which may hold paths, NumPy numbers and structs as well as plain values."""

    def plain(value: Any) -> Any:
        if isinstance(value, Path):
            return str(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise InputError(f"a setting cannot be a {type(value).__name__}")

    if isinstance(graph := settings.get("graph"), dict):
        settings = settings | {"graph": {"method": Pooled().name} | graph}
    try:
        return msgspec.convert(msgspec.to_builtins(settings, enc_hook=plain), kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise SettingError(str(error).replace("`$.", "`").replace("Object contains ", "")) from None


def split_keywords(keywords: dict[str, Any]) -> tuple[EnvConfig, dict[str, Any]]:
    """Parts an environment's keywords into its settings and the objects given for `user`, `graph` and `goals`."""
    objects = {
        name: keywords[name]
        for name in ("user", "graph", "goals")
        if isinstance(keywords.get(name), FlowGraph | list | Persona) or callable(keywords.get(name))
    }
    settings = {name: value for name, value in keywords.items() if value is not None and name not in objects}
    if isinstance(settings.get("services"), str):
        settings["services"] = settings["services"].split(",")
    return convert(settings, EnvConfig), objects
