import numpy as np
import pytest

from todflow_agents import evaluate
from todflow_env.config import EnvConfig
from todflow_env.graph import logic
from todflow_env.graph.control import with_rules
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.model import FlowGraph, Rule
from todflow_sim.acts import SystemAct
from todflow_sim.errors import InputError
from todflow_sim.replay import logged_steps

AFFIRMED = "book only after the user affirmed"
UNKNOWN = "not filled(area) and not found_one"


@pytest.mark.parametrize(
    ("sentence", "act", "meaning"),
    [
        (AFFIRMED, "book", {"never": ["not user.ever.affirm"]}),
        ("The system must not book until the user has said yes.", "book", {"never": ["not user.ever.affirm"]}),
        ("never book when the user hasn\u2019t affirmed yet", "book", {"never": ["not user.ever.affirm"]}),
        ("only book right after the user said yes", "book", {"never": ["not user.affirm"]}),
        ("never book if the user said no", "book", {"never": ["user.negate"]}),
        ("never offer_intent", "offer_intent", {"never": ["always"]}),
        ("Never offer to book", "offer_intent", {"never": ["always"]}),
        ("search only when no slot is missing", "search", {"never": ["any missing"]}),
        ("never offer when the search found nothing", "offer", {"never": ["failed and not transactional"]}),
        ("never request when the system already asked for it", "request", {"never": ["system.ever.request"]}),
        ("never ask for the area in sights", "request", {"slot": "area", "service": "sights", "never": ["always"]}),
        ("never inform(phone) unless user.request", "inform", {"slot": "phone", "never": ["not user.request(phone)"]}),
        ("don't say goodbye unless user.goodbye or booked", "goodbye", {"never": ["not user.goodbye and not booked"]}),
        ("allow confirm when it is filled and not any missing", "confirm", {"can": ["filled and not any missing"]}),
        (
            "allow greet only if ready and stale",
            "greet",
            {"can": ["ready and stale"], "never": ["not ready", "not stale"]},
        ),
        (
            "allow greet when the intent is buy_tickets",
            "greet",
            {"service": "ferries", "can": ["intent_active(buy_tickets)"]},
        ),
        (
            "in Sights, always request area when it is unknown unless there is one result",
            "request",
            {"slot": "area", "service": "sights", "can": [UNKNOWN], "should": [UNKNOWN]},
        ),
    ],
)
def test_a_sentence_means_what_it_says(demo, sentence, act, meaning):
    assert with_rules(FlowGraph(), sentence, demo).rules == [Rule(act, **meaning, source=sentence.rstrip("."))]


def test_a_rule_is_for_the_services_that_have_its_names(demo):
    rules = with_rules(FlowGraph(), "search only after the user gave the area", demo).rules
    assert [rule.service for rule in rules] == ["restaurants", "sights"]


def test_rules_come_from_files_and_are_added_once(demo, tmp_path):
    path = tmp_path / "house rules.txt"
    path.write_text("# Manners\r\nnever greet or welcome  # too chatty\r\n\r\nnever book; never search\r\n", "utf-16")
    graph = with_rules(FlowGraph(), [str(path), "never goodbye"], demo)
    assert [rule.act for rule in graph.rules] == ["greet", "welcome", "book", "search", "goodbye"]
    assert with_rules(graph, path, demo) == graph
    path.write_text("never greet\nnever boook\n")
    with pytest.raises(InputError, match=r"rules.txt, line 2: .* did you mean 'book'"):
        with_rules(graph, path, demo)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("never reqest area", "did you mean 'request'"),
        ("never request aera", "did you mean 'area'"),
        ("in ferrys, never book", "did you mean 'ferries'"),
        ("in ferries, never request cuisine", "unknown slot"),
        ("book only after the user afirmed", "did you mean 'affirm'"),
        ("never book when area is filld", "did you mean 'filled'"),
        ("never book when user.negat", "did you mean 'user.negate'"),
        ("never book when intent_active(buy_tikets)", "did you mean 'buy_tickets'"),
        ("never book when filled(pier) and filled(cuisine)", "no one service"),
        ("never book area", "takes no slot"),
        ("book when agreed", "allow, force or forbid"),
        ("never book when", "must follow"),
        ("book only", "goes before a condition"),
        ("missing/rules.txt", "cannot read"),
        ("never book when agreed and not agreed", "contradicts itself"),
        ("always request area when it is missing and filled(area)", "contradicts itself"),
        ("never book when booked unless transactional", "contradicts itself"),
        (["always greet", "in sights, never greet"], r"forced and forbidden when service\(sights\)"),
        ([AFFIRMED, "always book when agreed"], "when agreed and not user.ever.affirm"),
        (["allow book when agreed", "never book when transactional"], "wherever the first allows it"),
        (["book only when ready", "book only when not ready"], "leave no case"),
    ],
)
def test_a_bad_rule_is_reported(demo, rules, message):
    with pytest.raises(InputError, match=message):
        with_rules(FlowGraph(), rules, demo)


@pytest.mark.parametrize(
    "rules",
    [
        ["always request area", "never request phone"],
        ["in sights, always greet", "in ferries, never greet"],
        ["allow greet", "in ferries, never greet"],
        ["allow book when agreed", "never book when the user said no"],
        ["always book when agreed and the user affirmed", AFFIRMED],
        ["never book", AFFIRMED],
    ],
)
def test_an_exception_is_no_contradiction(demo, rules):
    assert [rule.source for rule in with_rules(FlowGraph(), rules, demo).rules] == rules


def test_what_the_checker_assumes_holds_in_logs(demo):
    steps = logged_steps(demo, demo.select("tune"))
    counterexamples = [
        f"{status} and {~logic.Term.parse(implied)}" for status, all_ in logic._IMPLIES.items() for implied in all_
    ]
    grounded = GroundedGraph(FlowGraph(rules=[Rule("request", can=counterexamples)]), demo)
    assert not grounded.verdicts(steps.service, steps.statuses).any()


def test_a_learned_should_can_be_lifted(demo):
    steps = logged_steps(demo, demo.select("tune"))
    (allowed, forced), (still_allowed, still_forced) = (
        GroundedGraph(EnvConfig(rules=rules).load_graph(demo), demo).mask(steps.service, steps.statuses)
        for rules in ((), "in sights, do not force search")
    )
    assert forced[steps.service == 2, SystemAct.SEARCH].any()
    forced[steps.service == 2, SystemAct.SEARCH] = 0
    assert np.array_equal(allowed, still_allowed) and np.array_equal(forced, still_forced)


def bookings(agent, rules):
    """For each booking on a service that needs no confirming, whether the user had affirmed. Also the success rate."""
    episodes, affirmed = evaluate(agent, 40, services=["ferries"], rules=rules, record=True), []
    for episode in episodes:
        acts = [act.type for turn in episode["dialogue"].turns for act in turn.acts]
        affirmed += ["affirm" in acts[:position] for position, act in enumerate(acts) if act == "book"]
    return affirmed, np.mean([episode["success"] for episode in episodes])


@pytest.mark.parametrize("agent", ["rule", "eager"])
def test_a_prohibition_survives_the_mask_s_fallback(agent):
    assert not all(bookings(agent, ())[0])
    assert all(bookings(agent, AFFIRMED)[0])


def test_a_second_rule_gives_the_agent_a_way_to_comply():
    affirmed, success = bookings(
        "rule", [AFFIRMED, "always confirm when agreed and it is required until the user affirmed"]
    )
    assert affirmed and all(affirmed) and success > 0.9
