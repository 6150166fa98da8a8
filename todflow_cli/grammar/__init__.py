"""The commands and their options. Nothing here imports more than argparse, so `--help` is instant."""
