"""The grammar of `train`, `evaluate` and `chat`."""

from typing import Any

from todflow_cli.grammar.convlab import add_convlab_options
from todflow_cli.grammar.logs import RANKINGS
from todflow_cli.grammar.options import AGENT_HELP, DATA, SETTINGS, command, configurable


def _episodes(text: str) -> int | str:
    return text if text == "all" else int(text)


def add_commands(commands: Any) -> None:
    train = command(commands, "train", "train:train", "Learn the graph, train a policy and evaluate it.", *SETTINGS)
    train.add_argument("config", nargs="?", help="a YAML file of settings, which options override")
    train.add_argument("--agent", help="ppo (the default), ppo-warm, a2c, dqn or dlgnet")
    train.add_argument("--steps", type=int, metavar="N", help="environment steps to train for, or dlgnet's updates")
    train.add_argument("--out", metavar="DIR", help="the run folder (default: a new one in runs/)")
    train.add_argument("--resume", metavar="DIR", help="go on with an interrupted run, from its checkpoint")
    configurable(train, "ppo.learning_rate=0.001")

    evaluate = command(commands, "evaluate", "evaluate:evaluate", "Compare agents on the same goals.", *SETTINGS)
    evaluate.add_argument("agents", nargs="+", metavar="AGENT", help=AGENT_HELP)
    evaluate.add_argument("--episodes", type=_episodes, default="all", metavar="N", help="default: all, each goal once")
    evaluate.add_argument("--config", metavar="FILE", help="a YAML file of settings, which options override")
    evaluate.add_argument("--per-service", action="store_true", help="also print the results for each service")
    evaluate.add_argument("--show", type=int, default=0, metavar="N", help="print N dialogues, failures first")
    evaluate.add_argument("--export", metavar="FILE", help="write the episodes: .jsonl, or .json in SGD's format")
    evaluate.add_argument("--tensorboard", metavar="DIR", help="write the results for TensorBoard")
    evaluate.add_argument("--ranking", choices=RANKINGS, help="choose among an agent's candidates by the graph")
    configurable(evaluate, "reward.step=0.02")
    add_convlab_options(evaluate)

    play = (*DATA, "noise", "user", "mask", "graph", "rules", "seed")
    chat = command(commands, "chat", "chat:chat", "Talk to an agent, or take its place.", *play)
    chat.add_argument("agent", nargs="?", default="rule", metavar="AGENT", help=AGENT_HELP)
    chat.add_argument("--as-system", action="store_true", help="play the agent yourself, against the simulated user")
