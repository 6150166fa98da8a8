"""`todflow train`"""

from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import Any

from todflow_agents.config import TrainConfig
from todflow_agents.runs import Run
from todflow_cli.output import console, inert, print_json, print_results, progress_bar, say
from todflow_cli.settings import gather
from todflow_env.config import convert
from todflow_sim.errors import InputError


def train(arguments: Namespace) -> None:
    settings = gather(arguments, "agent", "steps")
    if arguments.resume and (settings or arguments.out):
        raise InputError("--resume takes its settings and its folder from the run, and no others")
    config = Run.open(Path(arguments.resume)).config if arguments.resume else convert(settings, TrainConfig)
    from todflow_agents import training  # imports torch, so the settings are checked first

    names = (Path("runs", f"{Path(config.corpus).stem}-{config.agent}-{number}") for number in count(1))
    given = arguments.resume or arguments.out
    folder = Path(given) if given else next(name for name in names if not name.exists())
    console(stderr=True).print(inert(f"Loading {config.corpus}. The first run also compiles the simulator."))
    with progress_bar() as bar:
        task = bar.add_task("Preparing", total=None)

        def progress(steps: int, total: int, check: dict[str, Any] | None) -> None:
            bar.update(task, description="Training", completed=steps, total=total)
            if check and "perplexity" in check:
                bar.console.print(f"{steps:>10,} steps: perplexity {check['perplexity']:.3f} on tune")
            elif check:
                bar.console.print(
                    f"{steps:>10,} steps: success {check['success']:.3f}, return {check['return']:.3f} on tune"
                )

        results = training.train(config, folder, progress, resume=bool(arguments.resume))
    if arguments.json:
        print_json(results)
        return
    print_results([results | {"agent": str(folder)}])
    say(f"\n{results['steps']:,} steps in {results['seconds']:.0f} s. To see the curves: tensorboard --logdir {folder}")
