"""`todflow rerank`"""

from argparse import Namespace
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from todflow_agents.conditioning import Conditions, restrict
from todflow_agents.config import Seed
from todflow_agents.labelling import Labeller, NLULabeller, PromptedLabeller
from todflow_agents.logs import logged_masks
from todflow_agents.options import LLMConfig
from todflow_agents.reranking import Candidates, Choice
from todflow_cli.output import print_json, print_table, say
from todflow_cli.rows import expand_rows
from todflow_cli.score import METRICS, read_systems, score_file
from todflow_cli.settings import gather
from todflow_env import VERSION
from todflow_env.config import EnvConfig, convert
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError, unknown
from todflow_sim.loading import load_corpus
from todflow_sim.scoring import Scorer
from todflow_sim.storage import write_json


class RerankConfig(EnvConfig, frozen=True, forbid_unknown_fields=True):
    corpus: Literal["multiwoz"] = "multiwoz"
    systems: tuple[str, ...] = ()
    """Whose responses are the candidates, in order of preference. By default, every file's."""
    bases: tuple[str, ...] = ()
    """The systems that take turns to come first. By default, only the first."""
    choice: Choice = "violation"
    conditions: Conditions = "both"
    can_weight: Annotated[float, Meta(gt=0)] = 1.0
    """Of an act outside Can, against 1 for a Shd act left out."""
    labeller: Literal["nlu", "llm"] = "nlu"
    llm: LLMConfig = field(default_factory=LLMConfig)
    seed: Seed = 0


_SHARED = ("data", "split", "train_split", "systems", "bases", "labeller", "llm")  # the responses are labelled once


def _labeller(corpus: Corpus, config: RerankConfig) -> Labeller:
    if config.labeller == "llm":
        return PromptedLabeller(corpus, config.train_split, config.llm, config.seed)
    return NLULabeller(corpus, config.train_split)


def _rows(arguments: Namespace) -> dict[str, RerankConfig]:
    settings = gather(arguments, "data", "labeller")
    rows = {name or "reranked": convert(own, RerankConfig) for name, own in expand_rows(settings).items()}
    first = next(iter(rows.values()))
    for name in _SHARED:
        if any(getattr(row, name) != getattr(first, name) for row in rows.values()):
            raise InputError(f"`{name}` must be the same in every row")
    if arguments.out and (len(rows) > 1 or len(first.bases) > 1):
        raise InputError("--out takes one row and one base")
    return rows if "rows" in settings else {"no graph": msgspec.structs.replace(first, choice="first"), **rows}


def rerank(arguments: Namespace) -> None:
    rows, files = _rows(arguments), read_systems(arguments.files)
    shared = next(iter(rows.values()))
    order = list(dict.fromkeys(shared.systems or files))
    bases = shared.bases or order[:1]
    for names, known in ((order, list(files)), (bases, order)):
        if stray := [name for name in names if name not in known]:
            raise unknown("system", stray[0], known)
    if len(order) < 2:
        raise InputError("reranking needs the responses of at least two systems")

    corpus = load_corpus(shared.corpus, shared.data)
    scorer = Scorer(shared.data, shared.split or corpus.report_split)
    candidates = Candidates(corpus, {name: files[name][1] for name in order}, _labeller(corpus, shared))
    masks = {name: restrict(logged_masks(corpus, candidates.steps, row), row.conditions) for name, row in rows.items()}
    results = []
    for base in bases:
        for name, row in rows.items():
            preferred = list(dict.fromkeys([base, *order]))
            chosen = candidates.choose(preferred, masks[name], row.choice, row.can_weight, row.seed)
            predictions = candidates.predictions(chosen)
            scores = msgspec.to_builtins(score_file(scorer, files[base][0], predictions))
            about = {"split": scorer.split, "env_version": VERSION, "data_hash": corpus.digest}
            replaced = float((chosen != order.index(base)).mean())
            results.append({"base": base, "row": name, **scores, "replaced": replaced, **about})
    if arguments.out:
        write_json(Path(arguments.out), predictions)
    if arguments.json:
        print_json(results)
    else:
        say(f"{results[0]['dialogues']:,} dialogues, with candidates from {', '.join(order)}")
        lines = ([one["base"], one["row"], *(f"{one[key]:.2f}" for key in METRICS), one["replaced"]] for one in results)
        print_table(["base", "", *METRICS, "replaced"], lines)
