"""ConvLab-3's speed beside ours on MultiWOZ, in one run, on one thread and by CPU time.

Its side is in peer_guest.py. The row for PPO needs torch in ConvLab's environment.
"""

import time
from pathlib import Path

import speed
import torch
from common import corpus_keywords, corpus_parser, print_table
from stable_baselines3.common.logger import Logger

from todflow_agents import evaluate, summarise
from todflow_agents.config import TrainConfig
from todflow_agents.convlab import ConvLab
from todflow_agents.rl.ppo import train_ppo
from todflow_env.batch import DialogueBatch

PPO_STEPS = 100_000


def cpu_rate(run, n_steps, repeats=3):
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        run()
        seconds.append(time.process_time() - started)
    return n_steps / min(seconds)


def our_ppo(keywords):
    config = TrainConfig(**keywords)
    batch = DialogueBatch(config, config.ppo.n_envs)
    train_ppo(batch, config, 1, Logger(None, []), lambda *_: None)  # pays for torch's lazy imports
    started = time.process_time()
    _, steps = train_ppo(batch, config, PPO_STEPS, Logger(None, []), lambda *_: None)
    return steps / (time.process_time() - started)


def rounded(number):
    return f"{float(f'{number:.3g}'):,.0f}"


def main():
    parser = corpus_parser(__doc__)
    parser.set_defaults(corpus="multiwoz")
    parser.add_argument("--convlab-venv", default=".convlab")
    parser.add_argument("--convlab-data", required=True)
    parser.add_argument("--dialogues", type=int, default=200, help="for each of ConvLab's policies")
    parser.add_argument("--ppo-dialogues", type=int, default=30, help="for its PPO to train on; 0 leaves PPO out")
    parser.add_argument(
        "--save", type=lambda name: str(Path(name).absolute()), help="a .mdl file for its PPO's weights"
    )
    arguments = parser.parse_args()
    keywords, guest = corpus_keywords(arguments), (str(Path(__file__).resolve().with_name("peer_guest.py")),)

    with ConvLab(arguments.convlab_venv, arguments.convlab_data, guest) as convlab:
        played = {name: convlab.ask("play", name=name, dialogues=arguments.dialogues) for name in ("rule", "tell-all")}
        ppo = arguments.ppo_dialogues and convlab.ask("train", dialogues=arguments.ppo_dialogues, save=arguments.save)
    rows = ([name, result["success"], result["return"]] for name, result in played.items())
    print_table(["in ConvLab, with no adapter", "strict success", "return"], rows)

    torch.set_num_threads(1)
    speed.best_rate = cpu_rate  # the same measurements, on a clock that other programs do not disturb
    single, batched = speed.single(keywords), speed.batched(1024, keywords)
    alone, vectorised = played["tell-all"]["alone"], played["tell-all"]["vectorised"]
    pairs = [
        ("its environment alone; our single one", alone, single),
        ("with its vectoriser and mask; our single one", vectorised, single),
        ("with its vectoriser and mask; our batch of 1,024", vectorised, batched),
        *([("while PPO trains", ppo, our_ppo(keywords))] if ppo else []),
    ]
    rows = ([name, rounded(theirs), rounded(ours), rounded(ours / theirs)] for name, theirs, ours in pairs)
    print_table(["steps a CPU second", "ConvLab-3", "ours", "ratio"], rows)
    rule = summarise(evaluate("rule", 1000, **keywords))
    share = rule["turns"] / rule["steps"]
    print(f"\nEach of its steps is a turn. Of our rule agent's, {share:.0%} are turns and the rest are calls.")


if __name__ == "__main__":
    main()
