"""Finds, reads and caches a corpus."""

import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from todflow_sim.collector import no_collection
from todflow_sim.corpus import Contents, Corpus, write_corpus
from todflow_sim.errors import InputError
from todflow_sim.readers.domain import Domain
from todflow_sim.readers.download import download
from todflow_sim.readers.multiwoz import read_multiwoz
from todflow_sim.readers.sgd import read_sgd
from todflow_sim.readers.source import Source
from todflow_sim.sampling import sample_goals
from todflow_sim.storage import cached, code_digest, digest
from todflow_sim.synthesis import synthesise

DEMO = Path(__file__).with_name("demo")
READERS = {"sgd": read_sgd, "multiwoz": read_multiwoz}
SYNTHETIC_SPLITS = {"train": 2000, "dev": 250, "test": 250}


def load_corpus(corpus: str | Path = "demo", data: str | Path | None = None) -> Corpus:
    """`demo`, `sgd`, `multiwoz`, or the path of a domain's schema or folder.

    SGD and MultiWOZ are read from `data`, a folder or a zip. Without it they are downloaded, once.
    """
    name = str(corpus)
    if (reader := READERS.get(name.lower())) is not None:
        source = Source(Path(data).expanduser() if data else download(name.lower()))
        return _open(name.lower(), source.digest(), lambda: reader(source))
    if data:
        raise InputError(f"--data is for {' and '.join(READERS)}, and the corpus is {name!r}. Add --corpus.")
    path = DEMO if name.lower() == "demo" else Path(name).expanduser()
    if not path.exists():
        raise InputError(f"unknown corpus {name!r}: it is not demo, sgd or multiwoz, and there is no such path")
    domain = Domain(path)
    return _open(domain.name, domain.digest(), lambda: _with_dialogues(domain.name, domain.read()))


def _open(name: str, data_digest: str, read: Callable[[], Contents]) -> Corpus:
    def build(folder: Path) -> None:
        with no_collection():
            write_corpus(folder, read())

    packages = (Path(__file__).parent / package for package in ("", "engine", "readers", "readers/multiwoz"))
    key = digest([name, data_digest, *map(code_digest, packages)])
    return _shared(cached("corpora", key, build), name, data_digest)


_shared = lru_cache(maxsize=8)(Corpus)


def _with_dialogues(name: str, contents: Contents) -> Contents:
    if contents.splits:
        return contents
    with tempfile.TemporaryDirectory() as scratch:
        write_corpus(Path(scratch), contents)
        bare = Corpus(Path(scratch), name, "")
        splits = {
            split: synthesise(bare, sample_goals(bare, size, seed), seed)
            for seed, (split, size) in enumerate(SYNTHETIC_SPLITS.items(), start=1)
        }
        bare.database.connection.close()
    return contents._replace(splits=splits)
