from pathlib import Path

import numpy as np
import pytest

from todflow_agents.labelling import Filler, NLULabeller
from todflow_agents.reranking import Candidates, violation_rates
from todflow_env.batch import FREE, OFF
from todflow_env.bits import unpack
from todflow_sim.acts import action_names
from todflow_sim.dialogue import Act
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.scoring import PredictedTurn, Scorer


@pytest.fixture(scope="module")
def bistro():
    return load_corpus("multiwoz", Path(__file__).parents[1] / "fixtures" / "bistro")


def system(*responses):
    return {id_: [PredictedTurn(response, state={}) for response in responses] for id_ in ("FULL.json", "booked")}


def by_name(responses, contexts):
    return [[Act(response)] for response in responses]


def test_the_violation_rate_weighs_banned_acts_and_missing_ones():
    masks = np.array([[1, 2, 0], [2, 2, 0]])
    candidates = np.array([[[1, 1, 0], [0, 1, 0], [1, 0, 1]], [[0, 0, 0], [0, 0, 1], [1, 1, 1]]], bool)
    assert violation_rates(candidates, masks) == pytest.approx(np.array([[0, 1 / 2, 1 / 3], [0, 1, 1 / 3]]))
    assert violation_rates(candidates, masks, can_weight=10)[0] == pytest.approx([0, 1 / 11, 10 / 21])


def test_the_base_is_replaced_only_where_another_violates_less(bistro):
    systems = {"rude": system("goodbye", "greet", "goodbye"), "kind": system("welcome", "welcome", "welcome")}
    candidates = Candidates(bistro, systems, by_name)
    masks = np.full(candidates.acts.shape[::2], FREE)
    masks[[0, 3], action_names(bistro.n_slots).index("goodbye")] = OFF
    expected = [PredictedTurn("welcome"), PredictedTurn("greet"), PredictedTurn("goodbye")]
    assert candidates.predictions(candidates.choose(["rude", "kind"], masks)) == {"booked": expected, "full": expected}
    assert set(candidates.choose(["kind", "rude"], masks)) == {1}
    assert set(candidates.choose(["rude", "kind"], masks, "first")) == {0}
    assert set(candidates.choose(["rude", "kind"], masks, "uniform")) == {0, 1}


def test_a_file_that_does_not_fit_the_corpus_is_named(bistro):
    whole = system("greet", "greet", "greet")
    with pytest.raises(InputError, match="short: dialogue 'booked' has 3 system turns, but the predictions have 1"):
        Candidates(bistro, {"whole": whole, "short": system("greet")}, by_name)
    with pytest.raises(InputError, match="odd: dialogue 'x9' is not in multiwoz"):
        Candidates(bistro, {"odd": {"x9": []}, "whole": whole}, by_name)


def test_placeholders_are_filled_however_they_are_spelled(bistro):
    filled = Filler(bistro, "train")(
        "[Restaurant_Name] or [value_name] : [value_reference] [phone] [junk]", "restaurant"
    )
    assert filled.strip() == "copper ladle or copper ladle : qx7 phone"


def test_the_nlu_reads_most_acts_of_delexicalised_gold_responses(multiwoz, real_data):
    references = Scorer(real_data / "multiwoz", "val").references
    ids = (multiwoz.ids[number].lower().removesuffix(".json") for number in multiwoz.select("tune", "val"))
    gold = {id_: list(map(PredictedTurn, references[id_])) for id_ in ids}
    candidates = Candidates(multiwoz, {"gold": gold}, NLULabeller(multiwoz, "val"))
    read, logged = candidates.acts[:, 0], unpack(candidates.steps.acts, multiwoz.n_slots)
    assert 2 * (read & logged).sum() / (read.sum() + logged.sum()) > 0.8
