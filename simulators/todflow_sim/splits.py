"""The names of splits, and the two fixed tenths of a training split."""

import zlib

TENTHS = ("heldout", "tune")


def tenth(dialogue_id: str) -> str | None:
    """`heldout`, `tune`, or None for the eight tenths that train. It depends on the id alone, so it never moves."""
    bucket = zlib.crc32(dialogue_id.encode()) % 10
    return TENTHS[bucket] if bucket < len(TENTHS) else None


def split_name(name: str) -> str:
    """`dev` and `val` are one split."""
    return "dev" if name.lower() in ("val", "valid", "validation") else name.lower()
