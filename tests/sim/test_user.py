import numpy as np
import pytest

from todflow_sim.acts import action_names
from todflow_sim.dialogue import Act, Goal, Link, Task, Turn
from todflow_sim.engine.habits import Habit
from todflow_sim.personas import PERSONAS, Persona, default_habits, estimate_habits
from todflow_sim.policy import Features, rule_policy
from todflow_sim.sampling import sample_goals

THAI = {"cuisine": "Thai"}
TABLE = {"name": "", "day": "Friday", "time": "19:00"}
FOUND = {"name": Link(0, "name")}


def find(constraints=THAI, **details):
    return Task("restaurants", "find_restaurant", constraints, **details)


def reserve(constraints=TABLE, **details):
    return Task("restaurants", "reserve_table", constraints, FOUND, **details)


def said(turns, speaker):
    return [str(act) for turn in turns if turn.speaker == speaker for act in turn.acts]


def play(table, demo, *tasks, **options):
    played = table(demo, [Goal("goal", list(tasks))], **options).play()
    assert played.verdicts == ["success"]
    return played.turns[0]


def test_books_the_entity_that_was_offered(table, demo):
    turns = play(table, demo, find(asks=["phone"]), reserve())
    offered = next(act.value for turn in turns for act in turn.acts if (act.type, act.slot) == ("offer", "name"))
    booking = [turn.call for turn in turns if turn.call][-1]
    assert booking.parameters == {"name": offered, "day": "Friday", "time": "19:00", "people": "2"}
    assert f"inform(phone={booking.results[0]['phone']})" in said(turns, "system")


def test_asks_for_an_alternative_and_gets_another_entity(table, demo):
    turns = play(table, demo, find(), find(follows=True))
    offers = [act for act in said(turns, "system") if act.startswith("offer(name")]
    assert "request_alts" in said(turns, "user")
    assert len(set(offers)) == len(offers) == 2


def test_rejects_an_offer_that_breaks_a_constraint(table, demo):
    played = table(demo, [Goal("goal", [find()])])
    wrong = next(row for row in demo.table("restaurants") if row["cuisine"] != "Thai")
    answer = played.say(Turn("system", [Act("offer", "name", wrong["name"]), Act("offer", "area", wrong["area"])]))
    assert said([answer], "user") == ["request_alts", "inform(cuisine=Thai)"]


def test_corrects_a_wrong_confirmation(table, demo):
    played = table(demo, [Goal("goal", [find(), reserve()])]).until(
        lambda turn: "inform(day=Friday)" in said([turn], "user")
    )
    answer = played.say(Turn("system", [Act("confirm", "day", "Sunday")]))
    assert said([answer], "user")[:2] == ["negate", "inform(day=Friday)"]


def test_changes_its_mind_at_the_confirmation(table, demo):
    acts = said(play(table, demo, find(), reserve(first={"time": "12:00"})), "user")
    assert acts.index("inform(time=12:00)") < acts.index("negate") < acts.index("inform(time=19:00)")


def test_falls_back_after_an_empty_search(table, demo):
    turns = play(table, demo, find({"cuisine": "Martian"}, outcome="failure"), find(follows=True))
    assert [turn.call.count > 0 for turn in turns if turn.call] == [False, True]


def test_takes_the_alternative_to_a_failed_booking(table, demo):
    failing = reserve(outcome="alternative", alternative={"time": "20:00"})
    turns = play(table, demo, find(), failing, reserve(TABLE | {"time": "20:00"}, follows=True))
    bookings = [turn.call for turn in turns if turn.call][1:]
    assert [(call.parameters["time"], call.outcome) for call in bookings] == [
        ("19:00", "alternative"),
        ("20:00", "success"),
    ]
    assert "inform(time=20:00)" not in said(turns, "user")


def test_reporting_a_booking_that_fails_for_good_is_success(table, demo):
    assert "notify_failure" in said(play(table, demo, find(), reserve(outcome="failure")), "system")


def test_carries_a_value_from_an_entity_into_the_next_service(table, demo):
    nearby = Task(
        "sights", "find_sight", {"kind": "museum", "area": "Saltmarsh"}, {"area": Link(0, "area")}, carried=["area"]
    )
    turns = play(table, demo, find(), nearby)
    area = next(act.value for turn in turns for act in turn.acts if (act.type, act.slot) == ("offer", "area"))
    assert f"refer(area={area})" in said(turns, "user")


def test_leaves_a_silent_agent(table, demo):
    played = table(demo, [Goal("goal", [find()])])
    played.play(lambda observations: np.zeros((1, played.simulator.n_actions), np.int8))
    assert played.verdicts == ["user_left/no_entity"]
    assert played.states["reward"][0] == 0


def test_an_early_goodbye_is_only_needless(table, demo):
    played = table(demo, [Goal("goal", [find()])])
    played.say(Turn("system", [Act("goodbye")]))
    assert played.play().verdicts == ["success"]
    assert played.states["needless"][0] == 2  # the act, and the turn that it wasted


def test_offering_to_book_is_needless_once_declined(table, demo):
    def pushy(observations):
        actions = rule_policy(observations)
        actions[:, action_names(demo.n_slots).index("offer_intent")] |= Features(observations)["user.negate_intent"][
            :, 0
        ]
        return actions

    played = table(demo, [Goal(str(number), [find()]) for number in range(30)]).play(pushy)
    refusals = [said(turns, "user").count("negate_intent") for turns in played.turns]
    assert any(refusals)
    assert played.states["needless"].tolist() == refusals


def test_silence_never_pays_as_well_as_the_right_words(table, demo):
    def without(act):
        kept = np.array([not name.startswith(act) for name in action_names(demo.n_slots)])
        return lambda observations: rule_policy(observations) * kept

    def reward(policy):
        return table(demo, [Goal("goal", [find()])], user=Persona(reticence=1e9)).play(policy).states["reward"][0]

    assert 0 < reward(without("request")) < reward(rule_policy)
    assert 0 < reward(without("goodbye")) < reward(rule_policy)


@pytest.mark.parametrize("persona", PERSONAS)
def test_every_persona_can_be_served(table, demo, persona):
    assert set(table(demo, sample_goals(demo, 200), user=persona).play().verdicts) == {"success"}


def test_personas_differ_as_their_names_say(table, demo):
    goals = sample_goals(demo, 300)
    turns = {name: table(demo, goals, user=name).play().states["turns"].mean() for name in PERSONAS}
    assert turns["cooperative"] < turns["typical"] < min(turns["terse"], turns["indecisive"])
    patience = [table(demo, goals[:1], user=user).states["patience"][0] for user in ("impatient", Persona())]
    assert patience[0] < patience[1]


def test_estimation_recovers_the_habits_that_made_the_logs(demo):
    estimated, planted = estimate_habits(demo, demo.select("train")), default_habits()
    for habit in (Habit.OPEN_WITH_REQUIRED, Habit.ADD_REQUIRED, Habit.COMPLETE):
        assert estimated[habit, 0] == pytest.approx(planted[habit, 0], abs=0.05)
    assert estimated[Habit.WAVER].max() == 0


def test_noise_is_as_stated_and_confidence_is_calibrated(table, demo):
    played = table(demo, [Goal(str(n), [find()]) for n in range(3000)], noise=0.3, user=Persona(reticence=0))
    said_, heard = played.states["said"][:, 0], played.states["heard"][:, 0]
    kept = heard["acts"][:, 0] != 0
    right, confidence = (heard["values"] == said_["values"])[kept, 1], heard["confidence"][kept, 1]
    assert kept.mean() == pytest.approx(0.9, abs=0.02)
    assert right.mean() == pytest.approx(0.7, abs=0.03)
    for band in (confidence < 0.5, confidence >= 0.5):
        assert right[band].mean() == pytest.approx(confidence[band].mean(), abs=0.04)
        assert 0 < right[band].mean() < 1
