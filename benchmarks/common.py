"""What the benchmarks share: their options, and printing Markdown tables."""

import argparse


def corpus_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--corpus", default="demo")
    parser.add_argument("--data")
    parser.add_argument("--train-split", default="train")
    return parser


def corpus_keywords(arguments):
    return {"corpus": arguments.corpus, "data": arguments.data, "train_split": arguments.train_split}


def print_table(header, rows):
    print("", "| " + " | ".join(header) + " |", "|---|" + "--:|" * (len(header) - 1), sep="\n")
    for row in rows:
        print(
            "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )


def rounded(number):
    return f"{float(f'{number:.3g}'):,.0f}"
