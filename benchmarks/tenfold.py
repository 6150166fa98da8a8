"""Makes a corpus ten times the size of SGD, with ten times the dialogues and new entities in each copy.

python benchmarks/tenfold.py sgd.zip FOLDER
"""

import re
import sys
from pathlib import Path, PurePosixPath

import msgspec

from todflow_sim.readers.sgd_format import RawDialogue
from todflow_sim.readers.source import Source

COPIES = 10
NAMING = re.compile(r"name|title|address|phone")  # the slots whose values tell entities apart


def rename(dialogue, mark):
    dialogue.dialogue_id += mark
    for frame in (frame for turn in dialogue.turns for frame in turn.frames):
        for action in frame.actions:
            if NAMING.search(action.slot):
                action.canonical_values = [value + mark * (value != "dontcare") for value in action.canonical_values]
        for row in [frame.service_call.parameters, *(frame.service_results or ())] if frame.service_call else ():
            row.update({slot: value + mark for slot, value in row.items() if NAMING.search(slot)})


def write_tenfold(sgd, folder):
    source = Source(Path(sgd))
    for name in source.find(r"schema\.json|dialogues_\d+\.json"):
        path = folder / PurePosixPath(name).parent.name / PurePosixPath(name).name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.name == "schema.json":
            path.write_bytes(source.read(name))
            continue
        original = msgspec.json.encode(source.decode(name, list[RawDialogue]))
        for copy in range(COPIES):
            dialogues = msgspec.json.decode(original, type=list[RawDialogue])
            for dialogue in dialogues:
                rename(dialogue, f" {copy}")
            path.with_stem(f"{path.stem}{copy}").write_bytes(msgspec.json.encode(dialogues))


if __name__ == "__main__":
    write_tenfold(sys.argv[1], Path(sys.argv[2]))
