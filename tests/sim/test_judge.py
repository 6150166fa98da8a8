import numpy as np
import pytest

from todflow_sim.dialogue import Act, Call, Goal, Link, Task, Turn
from todflow_sim.engine.records import Ending
from todflow_sim.replay import stored_log, walk
from todflow_sim.simulator import GoalSet
from todflow_sim.world import build_world

SEARCH = Task("restaurants", "find_restaurant", {"cuisine": "Thai"}, asks=["phone"])
BOOKING = Task(
    "restaurants", "reserve_table", {"name": "", "day": "Friday", "time": "19:00"}, {"name": Link(0, "name")}
)
GOAL = Goal("dinner", [SEARCH, BOOKING])


def has(kind):
    return lambda turn: any(act.type == kind for act in turn.acts)


def book(played, **changes):
    name = played.simulator.tracked(0)[-1].entity["name"]
    parameters = {"name": name, "day": "Friday", "time": "19:00"} | changes
    played.say(Turn("system", call=Call("restaurants", "reserve_table", parameters)))
    return played


def test_a_confirmed_booking_with_the_true_values_succeeds(table, demo):
    played = book(table(demo, [GOAL]).until(has("affirm"))).play()
    assert played.verdicts == ["success"]
    assert played.states["reward"][0] == pytest.approx(1 - 0.01 * played.states["steps"][0])


def test_values_are_compared_whatever_their_spelling(table, demo):
    played = book(table(demo, [GOAL]).until(has("affirm")), day="FRIDAY", time="7:00 pm")
    assert played.play().verdicts == ["success"]


def test_a_wrong_value_fails(table, demo):
    assert book(table(demo, [GOAL]).until(has("affirm")), people="5").verdicts == ["wrong_booking"]


def test_an_unconfirmed_booking_fails(table, demo):
    played = table(demo, [GOAL]).until(lambda turn: any(act.slot == "time" for act in turn.acts))
    assert book(played).verdicts == ["unconfirmed_booking"]


def test_a_second_booking_fails(table, demo):
    assert book(book(table(demo, [GOAL]).until(has("affirm")))).verdicts == ["second_booking"]


def test_a_booking_that_nobody_asked_for_fails(table, demo):
    assert book(table(demo, [Goal("look", [SEARCH])]).until(has("request"))).verdicts == ["unwanted_booking"]


def test_an_invented_answer_fails_though_the_user_believes_it(table, demo):
    played = table(demo, [GOAL]).until(has("request"))
    answer = played.say(Turn("system", [Act("inform", "phone", "01632 000000")]))
    assert not has("request")(answer)
    assert played.play().verdicts == ["unfinished/wrong_answer"]


def test_an_invented_entity_is_not_accepted(table, demo):
    played = table(demo, [GOAL])
    played.say(Turn("system", [Act("offer", "name", "The Mirage"), Act("offer", "area", "Saltmarsh")]))
    assert not played.states[0].agenda.ledger[0].settled


@pytest.mark.parametrize("claim", ["notify_failure", "notify_success"])
def test_a_claim_that_no_call_backs_settles_nothing(table, demo, claim):
    played = table(demo, [GOAL])
    played.say(Turn("system", [Act(claim)]))
    assert not played.states[0].agenda.ledger[0].settled


def test_an_empty_search_on_other_constraints_settles_nothing(table, demo):
    played = table(demo, [GOAL])
    played.say(Turn("system", call=Call("restaurants", "find_restaurant", {"cuisine": "Martian"})))
    answer = played.say(Turn("system", [Act("notify_failure")]))
    assert [str(act) for act in answer.acts] == ["inform(cuisine=Thai)"]


def test_goals_that_cannot_be_met_are_counted_by_cause(demo):
    goals = [
        GOAL,
        Goal("nothing", []),
        Goal("martian", [Task("restaurants", "find_restaurant", {"cuisine": "Martian"})]),
        Goal("vague", [Task("restaurants", "find_restaurant")]),
    ]
    assert GoalSet(demo, goals).unplayable == {"a required value is missing": 1, "no row matches": 1, "no task": 1}


def judged_successes(corpus, split):
    endings, _ = walk(build_world(corpus), stored_log(corpus, corpus.select(split)))
    return np.mean(endings == Ending.SUCCESS)


def test_replayed_synthetic_logs_are_successes(demo):
    assert judged_successes(demo, "dev") == 1


def test_replayed_sgd_logs_are_successes(sgd):
    assert judged_successes(sgd, "dev") >= 0.97
