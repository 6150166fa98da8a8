from functools import partial
from pathlib import Path

import numpy as np
import pytest

from todflow_env.config import EnvConfig, convert
from todflow_env.graph.beam import search_should
from todflow_env.graph.completion import ServiceLog
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.learning import BC, METHODS, MSG2, Paper, Pooled, corpus_graph, learn_graph
from todflow_env.graph.model import SPEAKERS, FlowGraph, Rule, Term
from todflow_env.graph.msg2 import msg2_conditions
from todflow_env.graph.paper import cloned_conditions, paper_conditions, widen
from todflow_env.graph.pooled import learn_pooled
from todflow_env.graph.scoring import score_graph
from todflow_env.graph.trees import Table, write_dnf
from todflow_env.kernels.conditions import Kind
from todflow_sim.acts import SystemAct, UserAct
from todflow_sim.engine.statuses import FLAGS, N_STATUSES, SYSTEM_EVER, USER_EVER, Status
from todflow_sim.errors import InputError
from todflow_sim.replay import Steps, logged_steps
from todflow_sim.storage import read

PLANTED = [
    Rule("request", can=["missing and not told", "optional and found_many"], should=["missing and stale and not told"]),
    Rule("book", can=["agreed and not failed"], should=["agreed and not failed"]),
    Rule("greet", can=["user.thank_you", "booked and not unreported"]),
]
TERMS = [Term(name) for name in "abcdef"]


def literal_sets(clauses):
    return {frozenset(clause.split(" and ")) for clause in clauses}


def test_the_pooled_learner_recovers_a_planted_graph(demo):
    rng, n = np.random.default_rng(0), 6000
    statuses = rng.integers(0, 1 << 10, (n, N_STATUSES))
    statuses[:, FLAGS] &= 1
    zeros = np.zeros(n, np.int64)
    found = GroundedGraph(FlowGraph(rules=PLANTED), demo).verdicts(zeros, statuses)
    acts = found[:, Kind.SHOULD] | (found[:, Kind.CAN] & rng.integers(0, 1 << 10, found[:, 0].shape))
    learned = learn_pooled(demo, Steps(zeros, zeros, zeros, statuses, acts, zeros), "system", Pooled())
    assert [(rule.act, literal_sets(rule.can), literal_sets(rule.should)) for rule in learned] == [
        (rule.act, literal_sets(rule.can), literal_sets(rule.should)) for rule in PLANTED
    ]


def random_log(chance):
    """Dialogues of one step, with an act whose chance is a function of six statuses."""
    rng, n = np.random.default_rng(0), 4000
    completed = rng.random((n, len(TERMS))) < 0.5
    done = rng.random(n) < chance(*completed.T)
    return ServiceLog(np.arange(n), np.zeros(n, int), TERMS, completed, [("system", "book", "")], done[:, None])


def test_the_paper_s_learner_recovers_a_planted_graph_where_cloning_does_not():
    log = random_log(lambda a, b, c, *_: (a & ~b) * np.where(c, 1, 0.4))
    can, should = (literal_sets(write_dnf(dnf, TERMS)) for dnf in paper_conditions(log, Paper())(0))
    assert can == literal_sets(["a and not b"])
    assert should == literal_sets(["a and c and not b"])
    assert literal_sets(write_dnf(cloned_conditions(log, BC())(0)[0], TERMS)) == should


def test_a_near_miss_is_weak_evidence_against_an_act():
    # The act could come at any of five steps once `a` holds, and comes at one of them.
    rng, n = np.random.default_rng(0), 200
    position = np.tile(np.arange(15), n)
    done = position == np.repeat(rng.integers(10, 15, n), 15)
    log = ServiceLog(np.repeat(np.arange(n), 15), position, TERMS[:1], position[:, None] >= 10, [], done[:, None])
    assert paper_conditions(log, Paper())(0)[0] == [((0, True),)]
    assert paper_conditions(log, Paper(forward_decay=0, backward_decay=0))(0)[0] == []


def test_the_should_search_wants_precision():
    log = random_log(lambda a, b, *_: a * 0.8)
    examples = Table.of(TERMS, log.completed).examples(log.done[:, 0])
    assert search_should(examples, 0.9) == []
    assert all((0, True) in clause for clause in search_should(examples, 0.7) or [()])


def test_the_authors_simplifier_drops_every_disagreeing_literal():
    short = ((0, True), (1, True))
    assert widen([short, (*short, (2, True))]) == [short]
    assert widen([short, ((0, False), (1, False), (2, True))]) == [short, ((2, True),)]


def test_msg2_finds_two_preconditions_that_come_in_either_order():
    first = np.repeat(np.random.default_rng(0).integers(0, 2, 100), 3)
    position = np.tile(np.arange(3), 100)
    completed = np.column_stack([position > first, position > 1 - first])
    log = ServiceLog(np.repeat(np.arange(100), 3), position, TERMS[:2], completed, [], position[:, None] == 2)
    can, should = msg2_conditions(log, MSG2())(0)
    assert (literal_sets(write_dnf(can, TERMS)), should) == (literal_sets(["a and b"]), [])


@pytest.mark.parametrize("name", METHODS)
def test_every_learner_gives_both_speakers_a_mask(demo, name):
    graph = learn_graph(demo, demo.select("train")[:400], METHODS[name], SPEAKERS)
    assert graph.method == name
    for speaker in SPEAKERS:
        grounded, steps = (
            GroundedGraph(graph, demo, speaker),
            logged_steps(demo, demo.select("tune"), speaker == "user"),
        )
        score = score_graph(grounded, steps[steps.n_elsewhere == 0])
        assert score.recall > {"pooled": 0.98, "paper": 0.7}.get(name, 0.4)
        assert score.allowed < 20


@pytest.mark.parametrize("method", [Pooled, Paper])
def test_can_only_forces_nothing_and_allows_the_same(demo, method):
    learn = partial(learn_graph, demo, demo.select("train")[:300])
    full, can_only = learn(method()).rules, learn(method(can_only=True)).rules
    assert any(rule.should for rule in full)
    assert not any(rule.should for rule in can_only)
    assert [rule.can for rule in full] == [rule.can for rule in can_only]


def test_the_paper_leaves_a_service_without_logs_free(demo):
    graph = learn_graph(demo, demo.select("train", services=["sights"]), Paper())
    steps = logged_steps(demo, demo.select("tune", services=["ferries"]))
    assert score_graph(GroundedGraph(graph, demo), steps).allowed == 4 * 10 + 11


@pytest.mark.parametrize("name", METHODS)
def test_one_dialogue_is_enough_and_none_is_an_error(demo, name):
    assert learn_graph(demo, demo.select("train")[:1], METHODS[name]).rules
    with pytest.raises(InputError, match="no dialogue"):
        learn_graph(demo, np.zeros(0, np.int64), METHODS[name])


def test_settings_name_a_method():
    assert convert({"graph": {"threshold": "0.05"}}, EnvConfig).graph == Pooled(threshold=0.05)
    assert convert({"graph": {"method": "bc", "depth": 3}}, EnvConfig).graph == BC(depth=3)
    assert convert({"graph": "paper"}, EnvConfig).graph == EnvConfig(graph="paper").graph == Paper()
    with pytest.raises(InputError, match="depth"):
        convert({"graph": {"depth": 3}}, EnvConfig)


def test_the_paper_s_configs_load():
    folder = Path(__file__).parents[2] / "configs"
    learners = {path.stem: convert(read(path, dict), EnvConfig).graph for path in folder.glob("graph-paper-*.yaml")}
    assert learners["graph-paper-sgd"] == Paper()
    assert len(set(learners.values())) == 3


@pytest.mark.parametrize("learner", [Pooled(), Paper()], ids=lambda learner: learner.name)
def test_rental_cars_rules_mean_what_figure_3_says(sgd, learner):
    """A slot may be asked for once the intent is informed, if it was neither informed nor asked for. The query waits
    for all four slots."""
    service, only = sgd.service("RentalCars_1"), ["RentalCars_1"]
    graph = learn_graph(sgd, sgd.select("train", services=only), learner)
    steps = logged_steps(sgd, np.concatenate([sgd.select(split, services=only) for split in ("heldout", "tune")]))
    can = GroundedGraph(graph, sgd).verdicts(steps.service, steps.statuses)[:, Kind.CAN]
    four = sum(1 << service.slot_index(slot) for slot in service.intent("GetCarsAvailable").required)
    assert four.bit_count() == 4
    informed, asked = steps.statuses[:, USER_EVER + UserAct.INFORM], steps.statuses[:, SYSTEM_EVER + SystemAct.REQUEST]
    wanted = steps.statuses[:, Status.INTENT_INFORMED] >> service.intent_index("GetCarsAvailable") & 1

    askable, allowed = four & ~informed & ~asked * wanted, can[:, SystemAct.REQUEST] & four
    assert not (allowed & ~askable).any()
    # The paper's trees also learn the order in which the logs tend to ask, so they hold a few slots back.
    assert np.bitwise_count(allowed).sum() / np.bitwise_count(askable).sum() >= (1 if learner.name == "pooled" else 0.9)

    complete, searched = informed & four == four, steps.statuses[:, SYSTEM_EVER + SystemAct.SEARCH] != 0
    assert (~complete).sum() > 30
    assert not can[~complete, SystemAct.SEARCH].any()
    assert can[complete & ~searched, SystemAct.SEARCH].all()


def test_the_default_graph_meets_its_targets_on_sgd(sgd):
    graph = GroundedGraph(corpus_graph(sgd, "train", Pooled()), sgd)
    score = score_graph(graph, logged_steps(sgd, sgd.select("heldout")))
    assert score.recall >= 0.998 and score.allowed <= 2.2 and score.literals <= 25
    assert score.should_precision >= 0.99 and score.should_recall >= 0.7


def test_the_default_graph_meets_its_targets_on_multiwoz(multiwoz):
    graph = GroundedGraph(corpus_graph(multiwoz, "val", Pooled()), multiwoz)
    score = score_graph(graph, logged_steps(multiwoz, multiwoz.select("test", "val")))
    assert score.recall >= 0.95 and score.allowed <= 15
