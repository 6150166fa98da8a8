"""Acts as sentences, and sentences as acts."""

from todflow_sim.language.context import Context
from todflow_sim.language.language import Language, load_language

__all__ = ["Context", "Language", "load_language"]
