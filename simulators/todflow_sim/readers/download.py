"""Fetches a corpus from the commit of its repository that `sources.json` pins."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from filelock import FileLock
from msgspec import Struct
from rich.console import Console
from rich.progress import track

from todflow_sim.errors import InputError, unknown
from todflow_sim.storage import atomic, cache_root, read

HOST = "https://raw.githubusercontent.com"


class Pin(Struct):
    repository: str
    commit: str
    git_blob_ids: dict[str, str]


def pins() -> dict[str, Pin]:
    return read(Path(__file__).with_name("sources.json"), dict[str, Pin])


def git_blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def download(corpus: str) -> Path:
    """The corpus's folder in the cache, which exists only once every file has arrived and been checked.

    `TODFLOW_MIRROR` names another host with the same paths. A download that was cut short keeps its finished files.
    """
    known = pins()
    if corpus not in known:
        raise unknown("corpus to download", corpus, known)
    pin = known[corpus]
    folder = cache_root() / "downloads" / f"{corpus}-{pin.commit[:12]}"
    partial = folder.with_name(f"{folder.name}.partial")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not folder.exists():
            try:
                _fetch_all(corpus, pin, partial)
            except httpx.HTTPError as error:
                advice = f"Pass --data PATH (data= in Python) with a folder or zip of github.com/{pin.repository}."
                raise InputError(f"cannot download {corpus}: {error}\n{advice}") from None
            partial.rename(folder)
    return folder


def _fetch_all(corpus: str, pin: Pin, folder: Path) -> None:
    base = f"{os.environ.get('TODFLOW_MIRROR', HOST).rstrip('/')}/{pin.repository}/{pin.commit}/"
    missing = [path for path in pin.git_blob_ids if not (folder / path).exists()]

    def fetch(path: str) -> None:
        data = client.get(path).raise_for_status().content
        if git_blob_id(data) != pin.git_blob_ids[path]:
            raise InputError(f"{base}{path} is not the pinned file: its git blob id is {git_blob_id(data)}")
        with atomic(folder / path) as scratch:
            scratch.write_bytes(data)

    timeout = httpx.Timeout(60, connect=5)
    with httpx.Client(base_url=base, timeout=timeout, follow_redirects=True) as client, ThreadPoolExecutor(4) as pool:
        done = pool.map(fetch, missing)
        for _ in track(done, f"Downloading {corpus}", len(missing), console=Console(stderr=True), transient=True):
            pass
