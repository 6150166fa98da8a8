"""The bridge to ConvLab-3: our agents in its simulator, and its policies in ours."""

from todflow_agents.convlab.agent import ConvLabAgent
from todflow_agents.convlab.evaluation import ConvLabSimulator
from todflow_agents.convlab.process import ConvLab

__all__ = ["ConvLab", "ConvLabAgent", "ConvLabSimulator"]
