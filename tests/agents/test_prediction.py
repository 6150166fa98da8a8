from pathlib import Path

import numpy as np
import pytest

from todflow_agents.baselines import EagerAgent, RuleAgent
from todflow_agents.logs import annotated_graph, annotated_steps, observe
from todflow_agents.prediction import Benchmark
from todflow_agents.protocol import Memoryless
from todflow_env.config import EnvConfig
from todflow_env.graph.learning import Paper
from todflow_sim.acts import SystemAct
from todflow_sim.dialogue import Act, Turn
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.policy import Features
from todflow_sim.replay import logged_steps

NO_GRAPH = EnvConfig(mask="none")


@pytest.fixture(scope="module")
def bistro():
    """Two test dialogues that are the same until one's booking succeeds and the other's fails."""
    return load_corpus("multiwoz", Path(__file__).parents[1] / "fixtures" / "bistro")


@pytest.fixture(scope="module")
def benchmark(demo):
    return Benchmark(demo, demo.select("heldout")[:60])


def test_f1_is_micro_within_a_group_and_unweighted_across_them(benchmark):
    actions = benchmark.logged.copy()
    first = benchmark.group_of == 0
    actions[first] = False
    n_groups = len(benchmark.groups)
    assert benchmark.score(actions).f1 == pytest.approx(1 - 1 / n_groups)

    step = np.flatnonzero(first)[0]
    actions[step] = benchmark.logged[step]
    hits = actions[step].sum()
    assert benchmark.score(actions).groups[benchmark.groups[0]] == 2 * hits / (hits + benchmark.logged[first].sum())


def test_calls_that_the_corpus_records_are_scored(benchmark):
    assert benchmark.steps.acts[:, SystemAct.SEARCH].any() and benchmark.steps.acts[:, SystemAct.BOOK].any()
    assert benchmark.predict(RuleAgent(), NO_GRAPH).f1 > 0.9


def test_the_mask_modes_mean_what_they_do_in_the_environment(benchmark):
    class Silent(Memoryless):
        def act(self, percept):
            return np.zeros_like(percept.masks)

    assert benchmark.predict(Silent(), EnvConfig(mask="advise")).f1 == 0
    assert benchmark.predict(Silent(), EnvConfig()).f1 > 0.5
    assert benchmark.predict(Silent(), EnvConfig(), conditions="can").f1 == 0
    assert (
        benchmark.predict(EagerAgent(), NO_GRAPH).f1
        < 0.2
        < benchmark.predict(EagerAgent(), EnvConfig(mask="advise")).f1
    )


def test_an_agent_gets_each_dialogue_in_order_and_may_answer_with_turns(demo, benchmark):
    numbers = np.unique(benchmark.steps.dialogue)

    class Oracle:
        view = "acts"

        def reset(self, rows):
            self.seen = dict.fromkeys(rows.tolist(), 0)

        def act(self, percept):
            for row, history, states, service in zip(
                percept.rows, percept.histories, percept.states, percept.services, strict=True
            ):
                assert len(history) > self.seen[row] and states[-1].service == demo.services[service].name
                self.seen[row] = len(history)
            return [demo.dialogue(numbers[row]).turns[self.seen[row]] for row in percept.rows]

    assert benchmark.predict(Oracle(), EnvConfig()).f1 == 1


def test_an_act_about_another_service_is_a_false_positive(demo):
    own, other = (service.name for service in demo.services[:2])
    single = Benchmark(demo, demo.select("heldout"), groups=[own])

    def precision(*acts):
        agent = Memoryless()
        agent.act = lambda percept: [Turn("system", list(acts))] * len(percept.rows)
        return single.predict(agent, NO_GRAPH).precision

    assert precision(Act("goodbye"), Act("goodbye", service=other)) == pytest.approx(precision(Act("goodbye")) / 2)


def test_a_sample_is_even_across_groups_and_holds_the_smaller_ones(demo):
    small, large = (Benchmark(demo, demo.select("heldout"), turns=turns) for turns in (14, 35))
    assert np.ptp(np.bincount(large.group_of)) <= 1 and len(large.steps) == 35
    keys = [set(zip(one.steps.dialogue, one.steps.position, strict=True)) for one in (small, large)]
    assert keys[0] < keys[1]


def test_a_reply_is_predicted_from_before_the_booking_that_was_read_off_it(bistro):
    numbers = bistro.select("test")
    assert logged_steps(bistro, numbers).acts[:, SystemAct.BOOK].sum() == 2
    steps = annotated_steps(bistro, numbers)
    assert len(steps) == 6 and not steps.acts[:, [SystemAct.SEARCH, SystemAct.BOOK]].any()
    booked, full = 1, 4
    assert steps.acts[booked, SystemAct.NOTIFY_SUCCESS] and steps.acts[full, SystemAct.NOTIFY_FAILURE]

    benchmark = Benchmark(bistro, numbers, groups="all")
    assert (steps.statuses[booked] == steps.statuses[full]).all()
    assert (benchmark.observations[booked] == benchmark.observations[full]).all()
    assert benchmark.histories[booked] == benchmark.histories[full]
    assert benchmark.states[booked] == benchmark.states[full]


def test_a_deduced_search_and_an_earlier_booking_are_known(bistro):
    seen = Features(observe(bistro, annotated_steps(bistro, bistro.select("test")))[0])
    assert seen["found_one"][0] and seen["booked"][:, 0].tolist() == [False, False, True, False, False, False]


def test_the_graph_for_prediction_is_learned_without_the_deduced_calls(bistro):
    config = EnvConfig(graph=Paper())
    assert "book" in {rule.act for rule in config.load_graph(bistro).rules if rule.service}
    assert "book" not in {rule.act for rule in annotated_graph(bistro, config).rules if rule.service}


def test_a_text_agent_gets_only_words_and_its_own_are_labelled(bistro):
    class Curt(Memoryless):
        view = "text"

        def act(self, percept):
            assert percept.observations.size == 0
            assert all(turn.call or (turn.text and not turn.acts) for turns in percept.histories for turn in turns)
            return [Turn("system", text="Goodbye.")] * len(percept.rows)

    assert Benchmark(bistro, bistro.select("test")).predict(Curt(), NO_GRAPH).precision == pytest.approx(1 / 3)


def test_bad_groups_and_bad_actions_are_named(demo, benchmark):
    with pytest.raises(InputError, match="unknown service"):
        Benchmark(demo, demo.select("heldout"), groups=["zeppelins"])
    with pytest.raises(InputError, match="no logged step"):
        Benchmark(demo, demo.select("heldout"), groups=[])
    agent = Memoryless()
    agent.act = lambda percept: percept.masks[:, :3]
    with pytest.raises(InputError, match="returned shape"):
        benchmark.predict(agent, NO_GRAPH)


def test_the_default_groups_are_the_papers(sgd, multiwoz):
    single = Benchmark(sgd, sgd.select("heldout")).groups
    assert len(single) == 24 and not any("+" in group for group in single)
    assert len(Benchmark(multiwoz, multiwoz.select("test", "val")).groups) == 14
