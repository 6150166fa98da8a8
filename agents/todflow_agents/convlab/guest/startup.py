"""Makes PyPI's `convlab` importable without its dependencies or a network, and answers requests on standard input.

The working folder is a scratch one that holds ConvLab's data files. Nothing installed is changed.
"""

import json
import os
import random
import shutil
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import MagicMock

VERSION = "3.0.1"
# ConvLab imports these, and does not use them at the level of acts. Without boto3 and requests it cannot download.
UNUSED = (
    *(
        "boto3",
        "botocore",
        "botocore.exceptions",
        "requests",
        "requests.adapters",
        "requests.packages.urllib3.util.retry",
    ),
    *("fuzzywuzzy", "sentence_transformers", "tensorboardX", "tqdm"),
)


def prepare() -> None:
    installed, root = distribution("convlab"), Path.cwd()
    if installed.version != VERSION:
        raise ImportError(f"this needs convlab {VERSION}, and the environment has {installed.version}")
    # ConvLab looks for its data beside itself, so it is imported through links that stand beside the data.
    shutil.copytree(
        str(installed.locate_file("convlab")), root / "convlab", copy_function=os.symlink, dirs_exist_ok=True
    )
    sys.path.insert(0, str(root))
    # It would download these two and run them.
    for name in ("database.py", "preprocess.py"):
        shutil.copy(Path(__file__).with_name(name), root / "data/unified_datasets/multiwoz21")
    for name in UNUSED + (() if find_spec("torch") else ("torch", "torch.nn")):
        sys.modules[name] = MagicMock(__spec__=ModuleSpec(name, None))
    # Its user samples from a dictionary's keys, which Python refuses since 3.11.
    sample = random.sample
    random.sample = lambda population, k: sample(list(population), k)  # type: ignore[assignment, misc]


def serve(start: Callable[[], object]) -> None:
    """A request is a line of JSON, `[method, arguments]`. Its reply is `{"result": ...}` or `{"error": ...}`."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # ConvLab prints as it works
    prepare()
    server = start()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        try:
            reply = {"result": getattr(server, method)(**arguments)}
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            reply = {"error": f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"}
        print(json.dumps(reply), file=replies, flush=True)
