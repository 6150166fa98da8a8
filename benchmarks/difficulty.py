"""Can the simulator be gamed, and does the hard setting leave room to learn? `--tune` searches the rule thresholds."""

from itertools import product

import numpy as np
from common import corpus_keywords, corpus_parser, print_table

from todflow_agents import evaluate, summarise
from todflow_agents.baselines import EagerAgent, RuleAgent
from todflow_agents.evaluation import evaluation_batch, play
from todflow_agents.protocol import Memoryless
from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct
from todflow_sim.policy import Thresholds, rule_policy

HARD = {"noise": 0.3, "user": "mixed"}
TRUSTING = Thresholds(1, 1, 1, 1)


class Always(Memoryless):
    """Makes the same slotless acts at every step, alone or on top of the rule agent's."""

    def __init__(self, *acts, with_rule=False):
        self.bits, self.with_rule = [act - N_SYSTEM_ACTS for act in acts], with_rule

    def act(self, percept):
        actions = rule_policy(percept.observations) * self.with_rule
        actions[:, self.bits] = 1
        return actions


class TellAll(Memoryless):
    """The rule agent, giving every value in every message. This is the policy that wins in ConvLab."""

    def act(self, percept):
        actions = rule_policy(percept.observations)
        speaking = ~actions[:, [SystemAct.SEARCH - N_SYSTEM_ACTS, SystemAct.BOOK - N_SYSTEM_ACTS]].any(axis=1)
        actions[speaking, SystemAct.INFORM : N_SYSTEM_SLOT_ACTS - N_SYSTEM_ACTS : N_SYSTEM_SLOT_ACTS] = 1
        return actions


class Parrot(Memoryless):
    """Repeats the rule agent's first action for ever."""

    def __init__(self):
        self.first = {}

    def reset(self, rows):
        for row in rows:
            self.first.pop(row, None)

    def act(self, percept):
        actions = rule_policy(percept.observations)
        return np.array([self.first.setdefault(row, action) for row, action in zip(percept.rows, actions, strict=True)])


def scores(episodes):
    summary = summarise(episodes)
    return summary["success"], summary["return"]


def tune(keywords, episodes):
    grid = product((0.02, 0.05, 0.1, 0.25), (0.01, 0.03, 0.08), (0.5, 0.7, 0.9), (0.15, 0.3, 1))
    batch = evaluation_batch(keywords | HARD | {"split": "tune", "mask": "none"}, episodes)
    found = [(values, *scores(play(RuleAgent(Thresholds(*values)), batch, episodes, 0))) for values in grid]
    print_table([", ".join(Thresholds.__struct_fields__), "success", "return"], sorted(found, key=lambda row: -row[2]))


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--split")
    parser.add_argument("--tune", action="store_true")
    arguments = parser.parse_args()
    keywords, n = corpus_keywords(arguments) | {"split": arguments.split}, arguments.episodes
    if arguments.tune:
        tune(keywords, n)
        return

    cheats = {
        "rule": RuleAgent(),
        "says everything": EagerAgent(),
        "rule, telling every value": TellAll(),
        "says nothing": Always(),
        "repeats itself": Parrot(),
        "books at once": Always(SystemAct.BOOK, with_rule=True),
        "ends at once": Always(SystemAct.GOODBYE),
        "random": "random",
    }
    rows = ([name, *scores(evaluate(agent, n, mask="none", **keywords))] for name, agent in cheats.items())
    print_table(["no noise, no mask", "success", "return"], rows)

    agents = {
        "rule": (RuleAgent(), "enforce"),
        "rule, no mask": (RuleAgent(), "none"),
        "eager": (EagerAgent(), "enforce"),
        "rule, ignoring confidence": (RuleAgent(TRUSTING), "enforce"),
    }
    rows = [
        [name, *scores(evaluate(agent, n, mask=mask, **HARD, **keywords))] for name, (agent, mask) in agents.items()
    ]
    batch = evaluation_batch(keywords | HARD, n)
    batch.simulator.world.setting["revealed"] = True
    rows.append(["rule, told the true values", *scores(play(RuleAgent(), batch, n, 0))])
    print_table(["hard setting", "success", "return"], rows)


if __name__ == "__main__":
    main()
