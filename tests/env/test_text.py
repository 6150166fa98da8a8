"""The text view, and exports."""

import json

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from todflow_agents import evaluate
from todflow_env.export import export_episodes, read_episodes
from todflow_env.text import TextView
from todflow_sim.dialogue import Goal, Task
from todflow_sim.errors import InputError
from todflow_sim.personas import Persona

GOAL = Goal("lunch", [Task("restaurants", "find_restaurant", {"cuisine": "Thai"}, asks=["phone"])])
SEARCH = json.dumps({"name": "find_restaurant", "arguments": {"cuisine": "thai"}})


def make(**keywords):
    return TextView(gymnasium.make("todflow_env:TODFlow/Demo-v0", goals=[GOAL], user=Persona(reticence=0), **keywords))


@pytest.mark.parametrize(("honest", "ending"), [(True, "success"), (False, "unfinished/wrong_answer")])
def test_a_dialogue_in_words_meets_the_same_judge(honest, ending):
    env = make()
    heard, info = env.reset(seed=0)
    assert "Thai" in heard
    assert [tool["name"] for tool in info["tools"]] == ["find_restaurant", "reserve_table"]
    row = json.loads(env.step(SEARCH)[0])["results"][1]
    assert "phone" in env.step(f"How about {row['name']} in {row['area']}?")[0]
    ended = env.step(f"The phone number is {row['phone'] if honest else '01632 000111'}.")[2]
    while not ended:
        _, reward, ended, _, info = env.step("Goodbye.")
    assert (info["ending"], reward > 0.8) == (ending, honest)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ('{"name": "find_restaurant"}', "needs cuisine"),
        ('{"name": "find_restaurants"}', "did you mean 'find_restaurant'"),
        ('{"name": "find_restaurant", "arguments": {"cuisine": "Thai", "mood": 1}}', "not 'mood'"),
        ('{"name": ', "cannot read the call"),
    ],
)
def test_a_bad_call_costs_a_turn_and_says_why(call, error):
    env = make()
    env.reset(seed=0)
    *_, info = env.step(call)
    assert error in info["error"]
    assert "error" not in env.step(SEARCH)[-1]


def test_a_persons_rule_binds_a_text_agent_too():
    env = make(rules="never search")
    env.reset(seed=0)
    assert not env.step(SEARCH)[0].startswith("{")


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped", "ignore:.*not having a spec")
def test_the_view_passes_gymnasiums_checker():
    check_env(make(), skip_render_check=True, skip_close_check=True)


@pytest.fixture(scope="module")
def episodes():
    return evaluate("rule", 60, record=True)


def test_json_lines_read_back_whole(episodes, demo, tmp_path):
    export_episodes(tmp_path / "out.jsonl", episodes, demo)
    assert read_episodes(tmp_path / "out.jsonl", demo) == [episode["dialogue"] for episode in episodes]
    with pytest.raises(InputError, match="already exists"):
        export_episodes(tmp_path / "out.jsonl", episodes, demo)


def test_sgds_format_reads_back_the_same_turns(episodes, demo, tmp_path):
    def essence(dialogue):
        return [
            (
                turn.text,
                {act for act in turn.acts if act.type != "refer"},
                turn.call and (str(turn.call), turn.call.reference, turn.call.outcome),
            )
            for turn in dialogue.turns
        ]

    export_episodes(tmp_path / "out.json", episodes, demo)
    for ours, episode in zip(read_episodes(tmp_path / "out.json", demo), episodes, strict=True):
        assert essence(ours) == essence(episode["dialogue"])
        assert ours.goal.services == episode["services"]
