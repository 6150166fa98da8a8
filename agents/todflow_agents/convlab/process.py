"""ConvLab, running in an environment and a process of its own."""

import os
import subprocess
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, Self

import msgspec

from todflow_sim.errors import InputError

INSTALL = "python -m venv {0} && {0}/bin/pip install --no-deps convlab==3.0.1 numpy"
COMMAND: tuple[str, ...] = ("-m", "guest")

_DOMAINS = ("attraction", "hospital", "hotel", "police", "restaurant", "taxi", "train")
DATA_FILES = (
    *(f"data/multiwoz/db/{domain}_db.json" for domain in _DOMAINS),
    "data/multiwoz/goal/new_goal_model.pkl",
    "data/multiwoz/value_dict.json",
    "data/multiwoz/value_set.json",
    "data/unified_datasets/multiwoz21/data.zip",
    *(f"convlab/policy/vector/action_dicts/multiwoz21_VectorBinary/{side}_da_voc.txt" for side in ("sys", "user")),
)


class ConvLab:
    """`venv` has PyPI's `convlab`. `data` is a folder or a zip laid out as ConvLab-3's repository.

    The goal model in `data` is a pickle, which the process loads. It works in a scratch folder, where its logs go too.
    `command` is what the environment's Python runs, in place of the usual server.
    """

    def __init__(self, venv: str | Path, data: str | Path, command: tuple[str, ...] | None = None) -> None:
        python = Path(venv).expanduser().absolute() / "bin" / "python"
        if not python.exists():
            raise InputError(f"{venv} is not a virtual environment. Make it with: {INSTALL.format(venv)}")
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="todflow-convlab-")))
            _copy_data(Path(data).expanduser(), scratch)
            self._log = stack.enter_context(TemporaryFile())
            self._process = subprocess.Popen(
                [python, *(command or COMMAND)],
                cwd=scratch,
                # ConvLab iterates over sets of strings, so a seed repeats only if their hashes do.
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parent), "PYTHONHASHSEED": "0"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
            stack.callback(self._stop)
            self._resources = stack.pop_all()

    def ask(self, method: str, **arguments: Any) -> Any:
        """Calls a method of `guest.server.Server`."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # the missing reply tells of it
            self._process.stdin.write(msgspec.json.encode([method, arguments]) + b"\n")
            self._process.stdin.flush()
        if not (line := self._process.stdout.readline()):
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(f"ConvLab's process stopped: {last_words or 'it gave no reason'}")
        reply = msgspec.json.decode(line)
        if "error" in reply:
            raise InputError(f"ConvLab: {reply['error']}")
        return reply["result"]

    def _stop(self) -> None:
        self._process.kill()
        self._process.communicate()

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _copy_data(data: Path, scratch: Path) -> None:
    if not data.is_dir() and not zipfile.is_zipfile(data):
        raise InputError(f"ConvLab's data must be a folder or a zip, and {data} is neither")
    top: Any = data if data.is_dir() else zipfile.Path(data)
    # GitHub's zip keeps everything in one folder.
    root = next((folder for folder in (top, *top.iterdir()) if (folder / DATA_FILES[0]).exists()), top)
    for name in DATA_FILES:
        if not (root / name).exists():
            raise InputError(f"{data} lacks {name}, which is in ConvLab-3's repository")
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            (scratch / name).write_bytes((root / name).read_bytes())
        except zipfile.BadZipFile as error:
            raise InputError(f"cannot read {name} in {data}: {error}") from None
