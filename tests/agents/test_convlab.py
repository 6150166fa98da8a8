import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from todflow_agents import evaluate, summarise
from todflow_agents.baselines import RuleAgent
from todflow_agents.convlab import ConvLab, ConvLabAgent, ConvLabSimulator, process
from todflow_agents.convlab.agent import our_bits, their_user_acts
from todflow_agents.protocol import Memoryless
from todflow_cli.main import main
from todflow_sim.dialogue import Act, Call, Goal, Task, Turn
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.storage import cached

BISTRO = {"corpus": "multiwoz", "data": str(Path(__file__).parents[1] / "fixtures" / "bistro"), "mask": "none"}
BYE = ["bye general"]

# It says the given turns, as the user or as the policy, and keeps what it is told. Its tables are in another order.
STAND_IN = """
import json, sys
turns, told = [], []
for line in sys.stdin:
    method, arguments = json.loads(line)
    result = None
    if method == "script":
        turns = arguments["turns"]
    elif method == "told":
        result = told
    elif method == "tables":
        result = {"restaurant": [{"name": "other"}, {"name": "Lemongrass Yard"}, {"name": "copper ladle"}]}
    elif method == "reset":
        turns = turns or [[["inform", "hotel", "", ""]], [["bye", "general", "", ""]]]
        result = {"acts": turns.pop(0), "goal": {"restaurant": {}}}
    elif method == "step":
        told.append(arguments["acts"])
        result = {"acts": turns.pop(0), "reward": -1 if turns else 80, "ending": "" if turns else "success"}
    elif method == "load":
        result = 0
    elif method == "predict":
        told += [turn[1:] for turn in arguments["turns"]]
        result = [turns.pop(0) if len(turns) > 1 else turns[0] for _ in arguments["turns"]]
    elif method == "crash":
        sys.exit("out of cheese")
    reply = {"error": "KeyError: 'semi'"} if method == "fail" else {"result": result}
    print(json.dumps(reply), flush=True)
"""


def acts(*written):
    """ConvLab's acts, from `intent domain slot=value`."""
    parts = ([*act.split(" ", 2), ""] for act in written)
    return [[intent, domain, *rest.partition("=")[::2]] for intent, domain, rest, *_ in parts]


@pytest.fixture
def folder(tmp_path):
    """It serves as both the environment and the data."""
    for name in (*process.DATA_FILES, "bin/python"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    for name in process.DATA_FILES:
        (tmp_path / name).touch()
    (tmp_path / "bin/python").symlink_to(Path(sys.executable).resolve())
    return tmp_path


@pytest.fixture
def stand_in(folder):
    with ConvLab(folder, folder, ("-c", STAND_IN)) as convlab:
        yield convlab


class Scripted(Memoryless):
    def __init__(self, *turns):
        self.turns = list(turns)

    def act(self, percept):
        return [self.turns.pop(0) if len(self.turns) > 1 else self.turns[0]]


def converse(stand_in, agent, *turns):
    """The episode, the user's turns as our agent heard them, and the agent's as ConvLab did."""
    stand_in.ask("script", turns=[acts(*turn) for turn in turns])
    simulator = ConvLabSimulator(stand_in, **BISTRO)
    [episode] = simulator.play(agent, 1)
    heard = [str(turn).partition(": ")[2] for turn in simulator.batch.simulator.turns[0] if turn.speaker == "user"]
    return episode, heard, stand_in.ask("told")


def test_a_booking_is_reported_by_the_number_of_convlabs_row(stand_in):
    search = ["inform restaurant", "inform restaurant area=south"]
    booking = [f"inform restaurant book {value}" for value in ("day=friday", "time=18:00", "people=2")]
    episode, heard, told = converse(stand_in, RuleAgent(), search, ["request restaurant food"], booking, BYE)
    assert heard[0] == "[restaurant] inform_intent(find_restaurant) inform(area=south)"
    assert heard[2].startswith("[restaurant] inform_intent(book_restaurant) inform(day=friday)")
    assert told == [
        acts("inform restaurant name=lemongrass yard"),
        acts("inform restaurant food=thai"),
        acts("book restaurant", "inform restaurant ref=00000001"),
    ]
    assert (episode["success"], episode["return"], episode["turns"], episode["steps"]) == (True, 78, 3, 5)


def test_the_adapter_neither_books_nor_answers_for_the_agent(stand_in):
    boast = Turn("system", [Act("notify_success"), Act("inform", "ref", "00000001")])
    turns = ["inform restaurant name=copper ladle"], ["request restaurant food"], BYE
    assert converse(stand_in, Scripted(boast, Turn("system")), *turns)[2] == [acts("book restaurant"), []]


def test_an_empty_search_is_no_offer(stand_in):
    told = converse(stand_in, RuleAgent(), ["inform restaurant food=welsh"], BYE)[2]
    assert told == [acts("nooffer restaurant", "reqmore general")]


def test_references_are_resolved_from_what_was_said(stand_in):
    turns = (
        ["inform restaurant area=north"],
        ["inform hotel area=west"],
        ["inform attraction area=same area as the restaurant"],
        ["inform taxi destination=the restaurant", "inform taxi departure=heron lodge"],
        ["inform train day=the same day"],
    )
    heard = converse(stand_in, RuleAgent(), *turns, BYE)[1]
    assert heard[2] == "[attraction] inform_intent(find_attraction) refer(area=north)"
    assert heard[3] == "[taxi] inform_intent(book_taxi) refer(destination=copper ladle) inform(departure=heron lodge)"
    assert heard[4] == "[train] inform_intent(find_train)"  # no day has been said


@pytest.mark.parametrize(
    ("said", "answer", "expected"),
    [
        (Act("offer_intent"), "inform restaurant NotBook=none", "negate_intent"),
        (Act("offer_intent"), "inform restaurant book day=friday", "affirm_intent inform(day=friday)"),
        (Act("confirm", "area", "north"), "request restaurant food", "affirm request(food)"),
        (Act("confirm", "area", "south"), "inform restaurant area=north", "negate inform(area=north)"),
    ],
)
def test_yes_and_no_are_derived(stand_in, said, answer, expected):
    agent = Scripted(Turn("system", [Act("offer", "name", "copper ladle"), said]))
    heard = converse(stand_in, agent, ["inform restaurant area=north"], [answer], BYE)[1]
    assert heard[1] == f"[restaurant] {expected}"


def test_slots_and_times_take_convlabs_spelling(stand_in):
    agent = Scripted(Turn("system", [Act("inform", "arrive_by", "25:07"), Act("request", "people")]))
    told = converse(stand_in, agent, ["inform train"], BYE)[2]
    assert told == [acts("inform train arrive by=01:07", "request train book people=?")]


def test_an_agent_that_only_calls_fails(stand_in):
    agent = Scripted(Turn("system", call=Call("hotel", "find_hotel")))
    episode = converse(stand_in, agent, ["inform hotel"], BYE)[0]
    assert (episode["ending"], episode["return"]) == ("stuck_calling", -40)


def test_our_acts_become_a_policys_input_and_its_acts_our_bits():
    turn = [Act("affirm", service="taxi"), Act("refer", "leave_at", "09:00", "taxi"), Act("request", "car", "", "taxi")]
    turn += [Act("inform_intent", "", "find_hotel", "hotel"), Act("thank_you", service="hotel")]
    expected = acts("inform hotel", "inform taxi leave at=09:00", "request taxi type", "thank general")
    assert their_user_acts(Turn("user", turn)) == expected
    said = acts("recommend hotel name=x", "inform hotel choice=3", "request hotel book stay=?", "inform train day=x")
    assert set(our_bits(said, "hotel")) == {"offer(name)", "inform_count", "request(stay)"}


@pytest.mark.parametrize(("outcome", "report"), [("success", "notify_success"), ("failure", "notify_failure")])
def test_the_adapter_makes_the_calls_that_a_policys_acts_imply(stand_in, outcome, report):
    values = {"name": "copper ladle", "day": "friday", "time": "18:00", "people": "2"}
    goal = Goal("dinner", [Task("restaurant", "book_restaurant", values, outcome=outcome)])
    stand_in.ask("script", turns=[acts("book restaurant", *(f"request restaurant {slot}=?" for slot in values))])
    agent = ConvLabAgent(stand_in, "any", load_corpus("multiwoz", BISTRO["data"]))
    [episode] = evaluate(agent, 1, record=True, goals=[goal], **BISTRO)
    turns = episode["dialogue"].turns
    [booking] = [position for position, turn in enumerate(turns) if turn.call]
    assert episode["success"]
    assert turns[booking].call.parameters == values
    assert [act.type for act in turns[booking + 1].acts if act.type.startswith("notify")] == [report]
    assert len(stand_in.ask("told")) == episode["turns"]  # a call does not ask the policy again


def test_a_policy_that_never_books_gets_searches_and_no_booking(stand_in):
    values = {"name": "copper ladle", "day": "friday", "time": "18:00", "people": "2"}
    tasks = [Task("restaurant", "find_restaurant", {"area": "north"}), Task("restaurant", "book_restaurant", values)]
    stand_in.ask("script", turns=[acts("inform restaurant name=anything")])
    agent = ConvLabAgent(stand_in, "any", load_corpus("multiwoz", BISTRO["data"]))
    [episode] = evaluate(agent, 1, record=True, goals=[Goal("dinner", tasks)], **BISTRO)
    assert episode["ending"].endswith("not_booked")
    assert {turn.call.intent for turn in episode["dialogue"].turns if turn.call} == {"find_restaurant"}


def test_the_processs_troubles_are_named(stand_in):
    with pytest.raises(InputError, match="ConvLab: KeyError: 'semi'"):
        stand_in.ask("fail")
    for _ in range(2):
        with pytest.raises(InputError, match="stopped: out of cheese"):
            stand_in.ask("crash")


def test_data_may_be_githubs_zip_and_must_be_whole(folder):
    with zipfile.ZipFile(folder / "main.zip", "w") as archive:
        for name in process.DATA_FILES:
            archive.writestr(f"ConvLab-3-master/{name}", "")
    with ConvLab(folder, folder / "main.zip", ("-c", STAND_IN)) as convlab:
        assert convlab.ask("told") == []
    (folder / "data/multiwoz/value_set.json").unlink()
    with pytest.raises(InputError, match=r"lacks data/multiwoz/value_set\.json"):
        ConvLab(folder, folder)


@pytest.fixture
def command(folder, monkeypatch):
    monkeypatch.setattr(process, "COMMAND", ("-c", STAND_IN))
    paths = ["--convlab-venv", str(folder), "--convlab-data", str(folder)]
    return lambda *more: main(["evaluate", "rule", "--simulator", "convlab", *paths, *more])


def test_the_command(command, capsys):
    assert command(*(f"--{name}={value}" for name, value in BISTRO.items()), "--episodes", "3", "--json") == 0
    [result] = json.loads(capsys.readouterr().out)
    assert (result["simulator"], result["episodes"], result["success"], result["return"]) == ("convlab", 3, 1, 80)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "only MultiWOZ"),
        (["--noise", "0.3"], "noise does not apply"),
        (["--convlab-venv", "nowhere"], "--no-deps convlab==3.0.1"),
        (["--convlab-data", "nowhere"], "is neither"),
        (["--convlab-data", ""], "Add --convlab-data"),
    ],
)
def test_bad_options(command, capsys, options, message):
    assert command(*options) == 2
    assert message in capsys.readouterr().err


def test_with_the_real_convlab(real_data, tmp_path, monkeypatch):
    if not (data := real_data.absolute() / "convlab-data.zip").exists():
        pytest.skip(f"there is no {data}")

    def install(venv):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, "--no-deps", "convlab==3.0.1", "numpy"], check=True)

    venv = cached("venvs", "convlab-3.0.1", install).absolute()
    keywords = {"corpus": "multiwoz", "data": real_data.absolute() / "multiwoz", "train_split": "val"}
    monkeypatch.chdir(tmp_path)
    with ConvLab(venv, data) as convlab:
        simulator = ConvLabSimulator(convlab, **keywords)
        episodes = simulator.play(RuleAgent(), 40, seed=3)
        assert summarise(episodes)["success"] >= 0.85
        assert simulator.play(RuleAgent(), 3, seed=3) == episodes[:3]
        mute = ConvLabSimulator(convlab, mask="none", **keywords).play(Scripted(Turn("system")), 3)
        assert not any(episode["success"] for episode in mute)

        rule, tell_all = (
            summarise(evaluate(ConvLabAgent(convlab, name, simulator.batch.corpus), 20, mask="none", **keywords))
            for name in ("rule", "tell-all")
        )
        assert rule["success"] > 0.2
        assert tell_all["return"] < rule["return"]
        assert tell_all["needless"] > 20
        with pytest.raises(InputError, match="needs torch"):
            ConvLabAgent(convlab, "best_ppo.pol.mdl", simulator.batch.corpus)
    assert not list(tmp_path.iterdir())
