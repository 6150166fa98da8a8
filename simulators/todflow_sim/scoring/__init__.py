"""MultiWOZ's corpus metrics, by the protocol of Nekvinda and Dušek (2021): Inform, Success, BLEU and Combined."""

from todflow_sim.scoring.predictions import PredictedTurn, Predictions, read_prediction_archive, read_predictions
from todflow_sim.scoring.responses import PLACEHOLDER_CLASSES, normalise_placeholders, placeholder_classes
from todflow_sim.scoring.scorer import Scorer, Scores

__all__ = [
    "PLACEHOLDER_CLASSES",
    "PredictedTurn",
    "Predictions",
    "Scorer",
    "Scores",
    "normalise_placeholders",
    "placeholder_classes",
    "read_prediction_archive",
    "read_predictions",
]
