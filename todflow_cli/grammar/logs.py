"""The grammar of the commands that work on logged dialogues."""

from typing import Any

from todflow_cli.grammar.options import DATA, command, configurable

RANKINGS = ("compliance", "greedy", "majority", "violation", "uniform")
MODES = ("context-result", "context-state", "end-to-end")
_CONFIG_HELP = "a YAML file of settings, which options override; its `rows` make a table"
_FILES_HELP = "prediction files in MultiWOZ's standard format, or a zip or a folder of them"
_DATA_HELP = "MultiWOZ 2.1's folder or zip; without it, the corpus is downloaded once"


def add_commands(commands: Any) -> None:
    about = "Score agents' next acts on logged dialogues."
    predict = command(commands, "predict", "predict:predict", about, *DATA, "mask", "graph", "rules", "seed")
    predict.add_argument(
        "agents", nargs="*", metavar="AGENT", help="rule, random, eager, cloned, llm, a run folder, or module:object"
    )
    predict.add_argument("--config", metavar="FILE", help=_CONFIG_HELP)
    predict.add_argument("--ranking", choices=RANKINGS, help="condition several candidates, and choose among them so")
    predict.add_argument("--turns", type=int, metavar="N", help="score a sample of N steps, even across the groups")
    predict.add_argument("--per-group", action="store_true", help="also print the F1 of each set of services")
    predict.add_argument("--responses", metavar="FILE", help="write a dlgnet run's responses, for `todflow score`")
    predict.add_argument("--mode", choices=MODES, help="what the responses are given (default: end-to-end)")
    predict.add_argument("--dialogues", type=int, metavar="N", help="respond to a sample of N dialogues")
    configurable(predict, "llm.model=google/flan-t5-small")

    score = command(commands, "score", "score:score", "Score responses by MultiWOZ's Inform, Success and BLEU.")
    score.add_argument("files", nargs="+", metavar="PREDICTIONS", help=_FILES_HELP)
    score.add_argument("--corpus", choices=["multiwoz"], help="may be left out, as there is only one")
    score.add_argument("--data", metavar="PATH", help=_DATA_HELP)
    score.add_argument("--split", default="test", help="default: test")
    score.add_argument("--train-split", metavar="SPLIT", help="has no effect, as scoring learns nothing")

    about = "Choose among systems' MultiWOZ responses by a graph, and score the choice."
    rerank = command(commands, "rerank", "rerank:rerank", about, "split", "train-split", "graph", "rules", "seed")
    rerank.add_argument("files", nargs="+", metavar="PREDICTIONS", help=f"{_FILES_HELP}; ties go to the first")
    rerank.add_argument("--corpus", choices=["multiwoz"], help="may be left out, as there is only one")
    rerank.add_argument("--data", metavar="PATH", help=_DATA_HELP)
    rerank.add_argument("--config", metavar="FILE", help=_CONFIG_HELP)
    rerank.add_argument("--labeller", choices=["nlu", "llm"], help="what reads a response's acts (default: nlu)")
    rerank.add_argument("--out", metavar="FILE", help="write the chosen responses as a prediction file")
    configurable(rerank, "conditions=can")
