"""A corpus's language, each part of it learned when first needed and then kept in the cache."""

import random
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from todflow_sim.corpus import Corpus
from todflow_sim.dialogue import Act, Turn
from todflow_sim.errors import InputError, unknown
from todflow_sim.language.chat import Inventor, Speaker
from todflow_sim.language.context import Context, training_turns
from todflow_sim.language.lexicon import Lexicon, Pools, build_lexicons, collect_pools, flags
from todflow_sim.language.mining import mine
from todflow_sim.language.parser import Parser
from todflow_sim.language.phrasebook import Mined, Phrasebook
from todflow_sim.language.text import Tokens
from todflow_sim.splits import split_name
from todflow_sim.storage import cached, code_digest, digest

if TYPE_CHECKING:
    from todflow_sim.language.tagger import Model, Tagger

T = TypeVar("T")

INVENTED = 9000  # utterances for each speaker, shared among the services that have no logged ones
LEAST_INVENTED = 150  # for any service
BATCH = 2000


class Language:
    def __init__(self, corpus: Corpus, train_split: str = "train") -> None:
        corpus.select(train_split, train_split)  # a missing split is reported now, not at the first sentence
        self.corpus, self.train_split = corpus, split_name(train_split)
        self._lexicon, self._tagger = cache(self._load_lexicon), cache(self._load_tagger)

    def say(self, turn: Turn, rng: random.Random) -> str:
        """A turn's acts as sentences. A call is not spoken, and gives ""."""
        return self._phrasebook.realise(turn, rng, [act.value for act in turn.acts])

    def template(self, turn: Turn, rng: random.Random) -> str:
        """What `say` gives from the same state of `rng`, with `[slot]` or `[count]` for each value that it copies."""
        return self._phrasebook.realise(turn, rng, [f"[{act.slot or 'count'}]" for act in turn.acts])

    def understand(self, texts: Sequence[str], speaker: Speaker, contexts: Sequence[Context]) -> list[list[Act]]:
        """The acts of each text. Text made of templates is parsed, and any other is classified."""
        if speaker not in ("user", "system"):
            raise unknown("speaker", speaker, ("user", "system"))
        if isinstance(texts, str) or len(texts) != len(contexts):
            raise InputError("understand takes a list of texts and a list with one context for each")
        for name in {name for context in contexts for name in (context.service, *context.services) if name}:
            self.corpus.service(name)
        tokens = list(map(Tokens, texts))
        read = [self._parser.parse(one, speaker, context) for one, context in zip(tokens, contexts, strict=True)]
        free = [index for index, acts in enumerate(read) if acts is None]
        for batch in (free[start : start + BATCH] for start in range(0, len(free), BATCH)):
            tagged = self._tagger(speaker).read([tokens[at] for at in batch], [contexts[at] for at in batch])
            for index, acts in zip(batch, tagged, strict=True):
                read[index] = acts
        return [acts or [] for acts in read]

    def _stored(self, part: str, kind: type[T], learn: Callable[[], object]) -> T:
        def build(folder: Path) -> None:
            (folder / "part.msgpack").write_bytes(msgspec.msgpack.encode(learn()))

        key = digest([self.corpus.folder.name, self.train_split, code_digest(Path(__file__).parent)])
        folder = cached("language", f"{key}-{part}", build)
        return msgspec.msgpack.decode((folder / "part.msgpack").read_bytes(), type=kind)

    @cached_property
    def _logged(self) -> list[tuple[Turn, Context]]:
        return training_turns(self.corpus, self.train_split)

    @cached_property
    def _pools(self) -> dict[str, Pools]:
        return collect_pools(self.corpus, (turn for turn, _ in self._logged))

    @cached_property
    def _phrasebook(self) -> Phrasebook:
        def learn() -> Mined:
            own = {service: flags(pools) for service, pools in self._pools.items()}
            return Mined(mine([turn for turn, _ in self._logged], own), own)

        return Phrasebook(self.corpus.services, self._stored("templates", Mined, learn))

    @cached_property
    def _lexicons(self) -> dict[str, msgspec.Raw]:
        def learn() -> dict[str, Lexicon]:
            return build_lexicons(self._pools, (turn for turn, _ in self._logged))

        return self._stored("lexicons", dict[str, msgspec.Raw], learn)

    def _load_lexicon(self, service: str) -> Lexicon:
        return msgspec.msgpack.decode(self._lexicons[service], type=Lexicon)

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self._phrasebook, self._lexicon)

    def _load_tagger(self, speaker: Speaker) -> "Tagger":
        # Whoever only generates text never needs SciPy.
        from todflow_sim.language.tagger import Model, Tagger, train

        def learn() -> "Model":
            return train(self._examples(speaker), self._lexicon, self._phrasebook.flags, self._pools)

        names = [service.name for service in self.corpus.services]
        return Tagger(self._stored(speaker, Model, learn), speaker, names, self._lexicon)

    def _examples(self, speaker: Speaker) -> list[tuple[Turn, Context]]:
        examples = [(turn, context) for turn, context in self._logged if turn.text and turn.speaker == speaker]
        logged = {turn.acts[-1].service for turn, _ in examples if turn.acts}
        unlogged = len(self.corpus.services) - len(logged)
        for service in self.corpus.services:
            size = LEAST_INVENTED if service.name in logged else max(LEAST_INVENTED, INVENTED // max(unlogged, 3))
            examples += Inventor(self._phrasebook, service, self._pools[service.name], speaker).turns(size)
        return examples


@lru_cache(maxsize=8)
def load_language(corpus: Corpus, train_split: str = "train") -> Language:
    """The language of a corpus, learned from its schema, its database and the dialogues of `train_split`."""
    return Language(corpus, train_split)
