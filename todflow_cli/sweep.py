"""`todflow sweep`"""

from argparse import Namespace
from pathlib import Path

from todflow_agents.study.planning import plan
from todflow_agents.study.records import Job, measurement_of, read_sweep
from todflow_agents.study.sweep import error_path, run_sweep
from todflow_cli.output import console, print_json, print_table, progress_bar
from todflow_cli.report import publish
from todflow_cli.settings import gather

_OPTIONS = ("steps", "seeds", "trials")


def sweep(arguments: Namespace) -> None:
    folder, errors = Path(arguments.out or Path("runs", Path(arguments.config).stem)), console(stderr=True)
    settings = gather(arguments, *_OPTIONS)
    overrides = gather(Namespace(**vars(arguments) | {"config": None}), *_OPTIONS)
    errors.print("Checking every run's settings. The first time, this also reads the corpora and learns the graphs.")
    jobs = plan(settings, overrides)
    if arguments.dry_run:
        _list(jobs, folder, arguments.json)
        return

    with progress_bar() as bar:
        task = bar.add_task("Runs")

        def progress(ended: int, total: int, job: Job | None, error: str) -> None:
            bar.update(task, completed=ended, total=total)
            outcome = f"failed: {error.strip().splitlines()[-1]}" if error else "finished"
            bar.console.print(f"[{ended}/{total}] " + (f"{job} {outcome}" if job else f"already finished in {folder}"))

        try:
            failed = run_sweep(jobs, folder, arguments.jobs, arguments.ray, progress)
        except KeyboardInterrupt:
            bar.console.print("Stopped. The same command goes on from here.")
            raise
    study, unfinished = read_sweep(folder)
    if study or arguments.json:
        publish(study, unfinished, folder / "report", arguments.json)
    if failed:
        lines = [f"  {job}: {error_path(job, folder)}" for job, _ in failed]
        raise SystemExit("\n".join([f"todflow: {len(failed)} of {len(jobs)} runs failed:", *lines]))


def _list(jobs: list[Job], folder: Path, as_json: bool) -> None:
    rows = [
        {"run": str(job), "finished": measurement_of(job, folder) is not None, "folder": str(folder / job.folder)}
        for job in jobs
    ]
    if as_json:
        print_json([row | {"settings": job.settings} for row, job in zip(rows, jobs, strict=True)])
    else:
        print_table(list(rows[0]), (list(row.values()) for row in rows))
