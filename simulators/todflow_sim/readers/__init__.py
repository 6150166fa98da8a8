"""Readers turn a corpus's files into the one dialogue model. Nothing after them knows which corpus it has."""
