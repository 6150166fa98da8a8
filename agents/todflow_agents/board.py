"""What TensorBoard is shown of a run."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from torch.utils.tensorboard.summary import hparams

from todflow_env.batch import DialogueBatch
from todflow_env.graph.drawing import picture

N_PICTURES = 2
HEADLINES = ("success", "return", "turns", "steps", "needless", "violations")


class Board:
    def __init__(self, folder: Path) -> None:
        output = TensorBoardOutputFormat(str(folder))
        self.writer = output.writer
        self.logger = Logger(str(folder), [output])
        """For SB3, which records its losses, its rollouts' success and its speed."""

    def summary(self, group: str, summary: Mapping[str, Any], step: int) -> None:
        scalars = {f"{group}/{name}": summary[name] for name in HEADLINES if summary[name] is not None}
        scalars[f"{group}/success_low"], scalars[f"{group}/success_high"] = summary["success_interval"]
        scalars |= {f"{group}_failures/{cause}": n / summary["episodes"] for cause, n in summary["failures"].items()}
        scalars |= {f"{group}_services/{name}": result["success"] for name, result in summary["services"].items()}
        for tag, value in scalars.items():
            self.writer.add_scalar(tag, value, step)

    def dialogues(self, group: str, transcripts: Sequence[str], step: int) -> None:
        for number, transcript in enumerate(transcripts):
            # TensorBoard renders Markdown, and an indented block is shown as it is.
            self.writer.add_text(f"{group}_dialogues/{number}", textwrap.indent(transcript, "    "), step)

    def settings(self, config: Mapping[str, Any], group: str) -> None:
        # `add_hparams` would put them in a run of their own, away from the curves.
        metrics = dict.fromkeys((f"{group}/success", f"{group}/return"), 0.0)
        for event in hparams(dict(_flatten(config)), metrics):
            self.writer._get_file_writer().add_summary(event)

    def graph(self, batch: DialogueBatch) -> None:
        """Draws the graph for the services that the goals use most."""
        if batch.graph and batch.goals:
            used = Counter(service for number in batch.goals.playable for service in batch.goals.services(number))
            for service, _ in used.most_common(N_PICTURES):
                self.writer.add_image(
                    f"graph/{service}", picture(batch.graph, batch.corpus, service), dataformats="HWC"
                )

    def close(self) -> None:
        self.logger.close()


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, bool | float | str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, bool | int | float) else str(value)
