"""Agents for the dialogue environments, with their training and evaluation."""

from todflow_agents.evaluation import evaluate
from todflow_agents.protocol import Agent, Percept
from todflow_agents.summary import summarise

__all__ = ["Agent", "Percept", "evaluate", "summarise"]
