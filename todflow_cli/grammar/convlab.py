"""The options of `evaluate` that concern ConvLab-3."""

import argparse


def add_convlab_options(evaluate: argparse.ArgumentParser) -> None:
    about = "A ConvLab policy is the agent convlab:rule, convlab:tell-all, convlab:FILE.mdl or convlab:module:object."
    group = evaluate.add_argument_group("ConvLab-3", about)
    group.add_argument(
        "--simulator",
        choices=["todflow", "convlab"],
        default="todflow",
        help="whose goals, user and judge to play under (default: todflow). convlab plays 500 episodes by default",
    )
    group.add_argument(
        "--convlab-venv", default=".convlab", metavar="DIR", help="the environment that has convlab (default: .convlab)"
    )
    group.add_argument(
        "--convlab-data",
        metavar="PATH",
        help="a folder or zip of ConvLab-3's repository. Its goal model is a pickle, so use a copy that you trust",
    )
