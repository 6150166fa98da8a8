"""The model's vocabulary: a tokenizer's words, followed by one token for each keyword."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby, product
from typing import get_args

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from todflow_agents.dlgnet.blocks import ACTIONS, BLOCKS, UNFILLED, ApiAct, Plan, Status
from todflow_agents.dlgnet.config import Source
from todflow_agents.dlgnet.ontology import Ontology
from todflow_agents.dlgnet.templates import COUNT
from todflow_sim.acts import USER_ACTS
from todflow_sim.language.text import TRUTH, Kind, tidy
from todflow_sim.schema import Service
from todflow_sim.values import DONTCARE, UNKNOWN

CONVERSATION_SEP, TURN_SEP, END_OF_VALUE, EARLIER, UNSEEN = (
    "<conversation_sep>",
    "<turn_sep>",
    ";",
    "<earlier>",
    "<unk>",
)
MARKERS = (*(f"{name}:" for name in (*BLOCKS, *get_args(Source))), TURN_SEP)
SYMBOLS = tuple(f"#{number}" for number in range(96))
COUNTS = ("=0", "=1", "=2", "=3", "=several", "=many")
PLAIN_VALUES = (UNFILLED, DONTCARE, UNKNOWN, *TRUTH)


def keywords(services: Sequence[Service], ontology: Ontology) -> list[str]:
    slots = [slot for service in services for slot in service.slot_names]
    implied = (value for values in ontology.implied(ontology.categories).values() for value in values)
    listed = [
        *(*MARKERS, *SYMBOLS, *COUNTS, CONVERSATION_SEP, END_OF_VALUE, EARLIER, UNSEEN),
        *(*USER_ACTS, *get_args(Plan), *get_args(Status), *get_args(ApiAct), *get_args(Kind), "new", "row"),
        *map("-".join, product(get_args(Plan), get_args(Status), ACTIONS)),
        *(name for service in services for name in (service.name, *service.intent_names)),
        *(*slots, "searched", "confirm", "booked"),
        *(f"[{slot}]" for slot in (*slots, COUNT)),
        *(f"={value.lower()}" for value in (*PLAIN_VALUES, *implied)),
    ]
    return list(dict.fromkeys(listed))


def train_tokenizer(texts: Iterable[str], size: int) -> Tokenizer:
    """The commonest words, in lower case. Rare words are mostly values, for which symbols stand."""
    tokenizer = Tokenizer(models.WordLevel(unk_token=UNSEEN))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\w+(?:'\w+)?|[^\w\s]"), "removed", invert=True)
    trainer = trainers.WordLevelTrainer(vocab_size=size, min_frequency=2, special_tokens=[UNSEEN], show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


class Codebook:
    """Keywords lie outside the tokenizer, so nothing that a user types can pass for one."""

    def __init__(self, tokenizer: Tokenizer, keywords: Sequence[str]) -> None:
        tokenizer.encode_special_tokens = True
        self.tokenizer, self.keywords = tokenizer, list(keywords)
        self.n_words: int = tokenizer.get_vocab_size()
        self.ids = {keyword: self.n_words + index for index, keyword in enumerate(keywords)}
        self.unspeakable = {id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        self.words = lru_cache(1 << 16)(self._words)

    def __len__(self) -> int:
        return self.n_words + len(self.keywords)

    def __getitem__(self, keyword: str) -> int:
        """A slot or a service that training never saw has no token of its own."""
        return self.ids.get(keyword) or self.ids[UNSEEN]

    def _words(self, text: str) -> tuple[int, ...]:
        # A byte-level tokenizer knows a word by the space before it.
        return tuple(self.tokenizer.encode(f" {text.strip()}", add_special_tokens=False).ids) if text.strip() else ()

    def text(self, tokens: Sequence[int]) -> str:
        runs = ((spoken, list(run)) for spoken, run in groupby(tokens, lambda token: token < self.n_words))
        pieces = (
            self.tokenizer.decode(run) if spoken else " ".join(self.keywords[token - self.n_words] for token in run)
            for spoken, run in runs
        )
        return tidy(" ".join(pieces))
