"""An agent of your own: it does all that the graph allows, but for the acts that it finds needless.

From this folder, it can also be played by name: `todflow report custom_agent:Brisk eager`.
"""

import numpy as np

from todflow_agents import evaluate, summarise
from todflow_env.batch import OFF
from todflow_sim.acts import action_names
from todflow_sim.loading import load_corpus

NEEDLESS = ("inform_count", "offer_intent", "greet", "welcome")


class Brisk:
    view = "arrays"

    def __init__(self, corpus):
        self.wanted = ~np.isin(action_names(corpus.n_slots), NEEDLESS)

    def reset(self, rows):
        """Episodes are starting in these rows. An agent with a memory would clear it here."""

    def act(self, percept):
        return (percept.masks != OFF) & self.wanted


if __name__ == "__main__":
    for name, agent in {"eager": "eager", "brisk": Brisk(load_corpus("demo"))}.items():
        summary = summarise(evaluate(agent))
        print(f"{name} success: {summary['success']:.3f}, return: {summary['return']:.3f}")
