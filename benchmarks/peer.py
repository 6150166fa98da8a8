"""ConvLab-3's speed beside ours on MultiWOZ, in one run, on one thread.

Its side is in peer_guest.py. The row for PPO needs torch in ConvLab's environment.
"""

import os
import time
from pathlib import Path

import features
import torch
from common import corpus_keywords, corpus_parser, print_table, rounded
from stable_baselines3.common.logger import Logger

from todflow_agents import evaluate, summarise
from todflow_agents.config import TrainConfig
from todflow_agents.convlab import ConvLab
from todflow_agents.rl.ppo import OnPolicy
from todflow_env.batch import DialogueBatch

POLICIES = ("rule", "tell-all")
PPO_STEPS = 100_000


def our_ppo(keywords):
    config = TrainConfig(**keywords)
    batch = DialogueBatch(config, config.ppo.n_envs)
    learner = OnPolicy(batch, config, Logger(None, []))
    started = time.process_time()
    steps = learner.learn(0, PPO_STEPS, lambda _: None)
    return steps / (time.process_time() - started)


def main():
    parser = corpus_parser(__doc__)
    parser.set_defaults(corpus="multiwoz")
    parser.add_argument("--convlab-venv", default=".convlab")
    parser.add_argument("--convlab-data", required=True)
    parser.add_argument("--dialogues", type=int, default=40, help="for each of ConvLab's policies")
    parser.add_argument("--repeats", type=int, default=3, help="of ConvLab's measurements, of which the best counts")
    parser.add_argument("--ppo-dialogues", type=int, default=10, help="for an epoch of its PPO; 0 leaves PPO out")
    parser.add_argument(
        "--save", type=lambda name: str(Path(name).absolute()), help="a .mdl file for its PPO's weights"
    )
    arguments = parser.parse_args()
    keywords, guest = corpus_keywords(arguments), (str(Path(__file__).resolve().with_name("peer_guest.py")),)

    with ConvLab(arguments.convlab_venv, arguments.convlab_data, guest) as convlab:
        repeats, n_trained = range(arguments.repeats), arguments.ppo_dialogues
        played = [convlab.ask("play", name=name, dialogues=arguments.dialogues) for _ in repeats for name in POLICIES]
        ppo = n_trained and max(convlab.ask("train", dialogues=n_trained, save=arguments.save) for _ in repeats)
    rows = ([name, result["success"], result["return"]] for name, result in zip(POLICIES, played, strict=False))
    print_table(["in ConvLab, with no adapter", "strict success", "return"], rows)

    torch.set_num_threads(1)
    os.environ["OMP_NUM_THREADS"] = "1"
    single, batched = features.single(**keywords), features.batched(1024, **keywords)
    # Its speed depends on what the policy says, so it is credited with the better of the two.
    alone, vectorised = (max(result[name] for result in played) for name in ("alone", "vectorised"))
    pairs = [
        ("its environment alone; our single one", alone, single),
        ("with its vectoriser and mask; our single one", vectorised, single),
        ("with its vectoriser and mask; our batch of 1,024", vectorised, batched),
        *([("while PPO trains", ppo, our_ppo(keywords))] if ppo else []),
    ]
    rows = ([name, rounded(theirs), rounded(ours), rounded(ours / theirs)] for name, theirs, ours in pairs)
    print_table(["steps a second", "ConvLab-3", "ours", "ratio"], rows)
    rule = summarise(evaluate("rule", 1000, **keywords))
    share = rule["turns"] / rule["steps"]
    print(f"\nEach of its steps is a turn. Of our rule agent's, {share:.0%} are turns and the rest are calls.")


if __name__ == "__main__":
    main()
