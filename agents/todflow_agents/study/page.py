"""One self-contained HTML page for browsing failed dialogues by cause."""

from collections import Counter
from importlib.resources import files
from typing import Any

import msgspec

from todflow_agents.study.records import Measurement, Study

PER_CAUSE = 5


def page(study: Study) -> str:
    """The page holds its data as JSON, and its script shows every string as text."""
    texts: dict[str, int] = {}  # most lines recur, so each is stored once
    worlds = [
        {"name": name, "agents": [{"name": arm} | _agent(seeds, texts) for arm, seeds in world.items()]}
        for name, world in study.items()
    ]
    data = msgspec.json.encode({"worlds": worlds, "texts": list(texts)}).decode().replace("<", "\\u003c")
    return (files(__package__) / "page.html").read_text(encoding="utf-8").replace("__DATA__", data)


def _agent(seeds: list[Measurement], texts: dict[str, int]) -> dict[str, Any]:
    def numbers(text: str) -> list[int]:
        return [texts.setdefault(line, len(texts)) for line in text.splitlines()]

    endings = Counter(ending for one in seeds for trial in one.endings for ending in trial)
    causes = []
    for cause, count in endings.most_common():
        if cause != "success":
            kept = msgspec.to_builtins([kept for one in seeds for kept in one.failures if kept.cause == cause])
            for line in (line for failure in kept[:PER_CAUSE] for line in failure["lines"]):
                line["why"] = numbers(line.get("why", ""))
            causes.append({"name": cause, "count": count, "dialogues": kept[:PER_CAUSE]})
    return {"episodes": endings.total(), "mask": seeds[0].provenance["mask"], "causes": causes}
