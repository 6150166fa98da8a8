"""The grammar of `sweep` and `report`."""

from typing import Any

from todflow_cli.grammar.options import AGENT_HELP, SETTINGS, command, configurable

_TRIALS_HELP = "how many times each agent plays each goal, and so the largest k of pass^k (default: 4)"


def add_commands(commands: Any) -> None:
    shared = [name for name in SETTINGS if name != "seed"]
    sweep = command(commands, "sweep", "sweep:sweep", "Train a grid of settings and seeds, and report on it.", *shared)
    sweep.add_argument("config", help="a YAML file of settings, arms, baselines, a grid and seeds")
    sweep.add_argument("--out", metavar="DIR", help="the sweep's folder (default: runs/ and the file's name)")
    sweep.add_argument("--steps", type=int, metavar="N", help="environment steps to train each run for")
    sweep.add_argument("--seeds", type=int, metavar="N", help="train with seeds 0 to N - 1 (default: 3)")
    sweep.add_argument("--trials", type=int, metavar="N", help=_TRIALS_HELP)
    sweep.add_argument("--jobs", type=int, metavar="N", help="runs at a time (default: one for each core)")
    sweep.add_argument("--ray", metavar="ADDRESS", help="run on the Ray cluster at this address")
    sweep.add_argument("--dry-run", action="store_true", help="check the settings and list the runs, but start none")
    configurable(sweep, "grid.corpus.sgd.data=sgd.zip")

    about = "Write tables, curves and a page of failures for a sweep, or for any agents."
    report = command(commands, "report", "report:report", about, *SETTINGS)
    report.add_argument("agents", nargs="+", metavar="SWEEP_OR_AGENT", help=f"sweep folders, or agents: {AGENT_HELP}")
    report.add_argument("--out", metavar="DIR", help="default: report/ in a single sweep's folder, or else runs/report")
    report.add_argument("--trials", type=int, metavar="N", help=_TRIALS_HELP)
    report.add_argument("--config", metavar="FILE", help="a YAML file of settings, which options override")
    configurable(report, "reward.step=0.02")
