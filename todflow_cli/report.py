"""`todflow report`"""

from argparse import Namespace
from pathlib import Path

from msgspec import Struct

from todflow_agents.config import Seed
from todflow_agents.rl.config import Count
from todflow_agents.study.measuring import compare
from todflow_agents.study.records import MANIFEST, TRIALS, Job, Study, read_sweep
from todflow_agents.study.report import Report, write_report
from todflow_agents.study.tables import readable
from todflow_cli.evaluate import shared_settings
from todflow_cli.output import console, print_json, print_table, say
from todflow_cli.settings import gather
from todflow_env.config import convert
from todflow_sim.errors import InputError


class _Play(Struct):
    trials: Count = TRIALS
    seed: Seed = 0


def report(arguments: Namespace) -> None:
    given = gather(arguments, "trials")
    sweeps = [Path(name) for name in dict.fromkeys(arguments.agents) if Path(name, MANIFEST).exists()]
    folder = Path(arguments.out or (sweeps[0] / "report" if len(sweeps) == 1 else "runs/report"))
    if not sweeps:
        play = convert({name: given.pop(name) for name in _Play.__struct_fields__ if name in given}, _Play)
        study = compare(arguments.agents, shared_settings(arguments.agents, given), play.trials, play.seed)
        publish(study, [], folder, arguments.json)
        return
    if len(sweeps) < len(set(arguments.agents)):
        raise InputError("give either sweeps or agents. To compare an agent with a sweep, add it to its `baselines`.")
    if given:
        raise InputError(f"a sweep is reported as it was measured, so `{next(iter(given))}` cannot be set here")
    publish(*_gather_sweeps(sweeps), folder, arguments.json)


def _gather_sweeps(sweeps: list[Path]) -> tuple[Study, list[Job]]:
    """Each sweep keeps its own worlds: one name may stand for different settings in two of them."""
    study: Study = {}
    unfinished = []
    for sweep in sweeps:
        worlds, left = read_sweep(sweep)
        study |= {name + f" ({sweep})" * (len(sweeps) > 1): world for name, world in worlds.items()}
        unfinished += left
    if not study:
        raise InputError("no run has finished yet")
    return study, unfinished


def publish(study: Study, unfinished: list[Job], folder: Path, as_json: bool) -> None:
    """Writes the report and prints its tables."""
    written = write_report(study, folder) if study else Report([], [])
    if unfinished:
        console(stderr=True).print(f"Runs that have not finished, and are left out: {len(unfinished)}")
    if as_json:
        print_json(written._asdict() | {"unfinished": list(map(str, unfinished)), "report": str(folder)})
        return
    for world, caption, tables in readable(*written):
        say(world, caption, sep="\n")
        for table in tables:
            print_table(*table)
            say()
    say(f"The report is in {folder}. Open results.md or failures.html.")
