import random
import re
import subprocess
import sys

import pytest

from todflow_sim.dialogue import Act, Turn
from todflow_sim.errors import InputError
from todflow_sim.language import Context, load_language
from todflow_sim.language.context import in_context
from todflow_sim.language.mining import mine
from todflow_sim.language.wording import COPIED, TOPIC, Label, labels
from todflow_sim.loading import load_corpus


@pytest.fixture(scope="module")
def language(demo):
    return load_language(demo)


def acts(text, service="restaurants"):
    """From "negate; inform time 19:00"."""
    return [Act(*part.strip().split(" ", 2), service=service) for part in text.split(";") if part]


def read(language, text, speaker, before="", service="restaurants", rows=()):
    (found,) = language.understand([text], speaker, [Context(service, acts(before, service), rows)])
    return " ".join(sorted(map(str, found)))


@pytest.mark.parametrize("speaker", ["user", "system"])
def test_simulated_turns_are_read_back_exactly(demo, language, speaker):
    rng, dialogues = random.Random(0), [demo.dialogue(number) for number in demo.select("test")[:80]]
    pairs = [pair for one in dialogues for pair in in_context(one.turns, demo) if pair[0].speaker == speaker]
    texts = [language.say(turn, rng) for turn, _ in pairs]
    found = language.understand(texts, speaker, [context for _, context in pairs])
    assert len(pairs) > 500
    assert [set(one) for one in found] == [set(turn.acts) for turn, _ in pairs]


@pytest.mark.parametrize("speaker", ["user", "system"])
def test_every_act_has_a_wording_of_its_own(demo, language, speaker):
    for kind, slot, value in labels(speaker, demo.service("restaurants"), {"terrace": {"yes": "yes", "no": "no"}}):
        act = Act(kind, slot, "Zed 42" if value == COPIED else value, "restaurants")
        for seed in range(4 if kind != TOPIC else 0):
            text = language.say(Turn(speaker, [act]), random.Random(seed))
            assert language.understand([text], speaker, [Context("restaurants")]) == [[act]], text


def test_a_change_of_service_needs_no_intent(language):
    turn = Turn("user", acts("select") + acts("inform day Friday", "ferries"))
    assert language.understand([language.say(turn, random.Random(0))], "user", [Context("restaurants")]) == [turn.acts]


@pytest.mark.parametrize("speaker", ["user", "system"])
def test_an_empty_turn_is_said_and_read_as_nothing(language, speaker):
    text = language.say(Turn(speaker), random.Random(0))
    assert text
    assert language.understand([text, "", "  "], speaker, [Context("sights")] * 3) == [[], [], []]


def test_a_template_is_the_sentence_without_its_values(language):
    turn = Turn("system", acts("inform_count  3; offer name {0} & Sons; inform terrace no"))
    for seed in range(10):
        template, sentence = language.template(turn, random.Random(seed)), language.say(turn, random.Random(seed))
        assert re.findall(r"\[\w+\]", template) == ["[count]", "[name]"]
        assert template.replace("[count]", "3").replace("[name]", "{0} & Sons") == sentence


@pytest.mark.parametrize(
    ("before", "text", "expected"),
    [
        ("confirm time 18:00", "yes", "affirm"),
        ("confirm time 18:00", "no, 7pm", "inform(time=19:00) negate"),
        ("confirm time 18:00", "no, at 7", "inform(time=19:00) negate"),
        ("offer_intent", "yes", "affirm_intent"),
        ("offer_intent", "No.", "negate_intent"),
        ("request people", "for 4 people", "inform(people=4)"),
        ("request people", "two", "inform(people=2)"),
        ("request area", "don't care", "inform(area=dontcare)"),
        ("request cuisine", "itallian", "inform(cuisine=Italian)"),
        ("offer name", "something cheap", "inform(price=cheap)"),
        ("offer name", "what\u2019s the phone number?", "request(phone)"),
        ("offer name", "another one", "request_alts"),
        ("offer name", "bye", "goodbye"),
    ],
)
def test_a_person_s_short_answers(language, before, text, expected):
    assert read(language, text, "user", before) == expected


def test_a_first_utterance_gives_its_service_and_intent(language):
    (found,) = language.understand(["i need a ferry from port wren to tern bay"], "user", [Context()])
    assert found == acts("inform_intent  find_ferry; inform origin Port Wren; inform destination Tern Bay", "ferries")


def test_the_context_restricts_the_services(language):
    (found,) = language.understand(["I want to find a ferry."], "user", [Context(services=["sights"])])
    assert {act.service for act in found} <= {"sights"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The phone number is 01632 964708.", "inform(phone=01632 964708)"),
        ("You can reach them on 555-123-4567.", "inform(phone=555-123-4567)"),
        (
            "Their phone is 01632 964709 and the address is 99 Kiln Road",
            "inform(address=99 Kiln Road) inform(phone=01632 964709)",
        ),
    ],
)
def test_a_system_s_invented_values_come_back_as_said(demo, language, text, expected):
    assert read(language, text, "system", "request phone", rows=demo.table("restaurants")[:1]) == expected


@pytest.mark.parametrize("speaker", ["user", "system"])
def test_any_text_gives_acts_that_encode(demo, language, speaker):
    rng = random.Random(0)
    pieces = re.findall(
        r"\S+", "yes no 7 7pm 99:99 Friday cheap ferry book phone ? . - _ {0} İ ² ٣ 🙂 Tern Bay the is F101 1,2 0"
    )
    texts = [" ".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(1000)]
    contexts = [Context(rng.choice(["", "ferries", "sights"]), acts("request time")) for _ in texts]
    found = language.understand(texts, speaker, contexts)
    assert all(act.service for one in found for act in one)
    lines, _ = demo.codec.encode(([Turn(speaker, one)], 0) for one in found)
    assert len(lines) == len(texts)


def test_bad_input_is_named(demo, language):
    with pytest.raises(InputError, match="one context for each"):
        language.understand(["yes"], "user", [])
    with pytest.raises(InputError, match="speaker"):
        language.understand(["yes"], "agent", [Context()])
    with pytest.raises(InputError, match="zoo"):
        language.understand(["yes"], "user", [Context("zoo")])
    with pytest.raises(InputError, match="sing"):
        language.say(Turn("user", acts("sing")), random.Random(0))
    with pytest.raises(InputError, match="no 'other' split"):
        load_language(demo, "other")


def test_mining_drops_wordings_that_say_more_than_their_acts():
    def turns(text, said, n):
        return [Turn("user", acts(said.format(day), "boats"), text.format(day)) for day in ["Monday", "Sunday"] * n]

    logs = turns("I sail on {}.", "inform day {}", 10) + turns("Tell me the fare.", "request fare", 10)
    for leftover in (
        "I sail on {} at 9.",
        "I sail on {} from Hull.",
        "I do not sail on {}.",
        "I sail on {}, the fare.",
    ):
        logs += turns(leftover, "inform day {}", 2)
    mined = {entry.labels: entry.templates for entry in mine(logs, {"boats": {}})}
    assert mined[(Label("inform", "day", COPIED),)] == ["I sail on {0}."]


def test_a_domain_of_one_service_with_one_intent(tmp_path):
    (tmp_path / "books.csv").write_text(
        "title,genre\n" + "".join(f"Tale {n},{g}\n" for n in range(9) for g in ("crime", "poetry"))
    )
    (tmp_path / "schema.yaml").write_text(
        "version: 1\nname: shop\nservices:\n  - name: books\n    table: books.csv\n    slots: [title, genre]\n"
        "    intents: [{name: find_book, required: [genre], offers: [title]}]\n"
    )
    found = load_language(load_corpus(tmp_path)).understand(["some poetry please"], "user", [Context()])
    assert found == [acts("inform_intent  find_book; inform genre poetry", "books")]


def test_saying_does_not_import_scikit_learn(demo):
    script = (
        "import random, sys; from todflow_sim.dialogue import Turn; from todflow_sim.loading import load_corpus;"
        "from todflow_sim.language import load_language;"
        "load_language(load_corpus()).say(Turn('user'), random.Random(0)); print('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "False"


def test_multiwoz_utterances_are_understood(multiwoz):
    turns = (multiwoz.dialogue(number).turns for number in multiwoz.select("tune", "val"))
    pairs = [pair for one in turns for pair in in_context(one, multiwoz) if pair[0].speaker == "user"]
    found = load_language(multiwoz, "val").understand([turn.text for turn, _ in pairs], "user", [c for _, c in pairs])
    gold, read = (
        {(n, act.service, act.type, act.slot) for n, one in enumerate(lists) for act in one if act.type != "refer"}
        for lists in ([turn.acts for turn, _ in pairs], found)
    )
    assert 2 * len(gold & read) / (len(gold) + len(read)) > 0.85
