"""The corpus readers, on small files written for these tests in each corpus's format."""

import json
import shutil

import pytest

from todflow_sim.dialogue import Link
from todflow_sim.errors import InputError
from todflow_sim.loading import load_corpus
from todflow_sim.simulator import GoalSet


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def only_dialogue(corpus):
    assert len(corpus.ids) == 1
    return corpus.dialogue(0)


def lines(dialogue):
    return [str(turn).strip() for turn in dialogue.turns]


# SGD


def intent(name, required, transactional=False, optional=None):
    return {
        "name": name,
        "is_transactional": transactional,
        "required_slots": required,
        "optional_slots": optional or {},
    }


SCHEMA = [
    {
        "service_name": "Pools_1",
        "slots": [{"name": name} for name in ("town", "pool", "street", "depth")],
        "intents": [intent("FindPool", ["town"], optional={"depth": "dontcare"})],
    },
    {
        "service_name": "Cabs_1",
        "slots": [{"name": name} for name in ("to", "seats", "fare")],
        "intents": [intent("GetCab", ["to"], True, {"seats": "1"})],
    },
]
POOLS = [
    {"town": "Wren", "pool": name, "street": f"{n} Quay", "depth": "2"} for n, name in enumerate(["Lido", "Baths"])
]


def frame(service, *acts, state=None, call=None, results=None):
    def action(kind, slot="", value=None, said=None):
        return {
            "act": kind,
            "slot": slot,
            "values": [said or value] * bool(value),
            "canonical_values": [value] * bool(value),
        }

    made = {"service": service, "actions": [action(*act) for act in acts]}
    if state is not None:
        made["state"] = {"slot_values": {slot: [value] for slot, value in state.items()}}
    if call:
        made |= {"service_call": {"method": call[0], "parameters": call[1]}, "service_results": results}
    return made


def sgd_dialogue():
    town, cab = {"town": "old Wren"}, {"to": "1 Quay", "seats": "1"}
    turns = [
        [frame("Pools_1", ("INFORM_INTENT", "intent", "FindPool"), ("INFORM", "town", "Wren", "old Wren"), state=town)],
        [frame("Pools_1", ("OFFER", "pool", "Lido"), call=("FindPool", {"town": "Wren"}), results=POOLS)],
        [frame("Pools_1", ("REQUEST_ALTS",), state=town)],
        [frame("Pools_1", ("OFFER", "pool", "Baths"))],
        [
            frame("Cabs_1", ("INFORM_INTENT", "intent", "GetCab"), state={"to": "1 Quay"}),
            frame("Pools_1", ("SELECT",), state=town | {"pool": "Baths"}),
        ],
        [frame("Cabs_1", ("CONFIRM", "to", "1 Quay"), ("CONFIRM", "seats", "1"))],
        [frame("Cabs_1", ("AFFIRM",), ("REQUEST", "fare"), state=cab)],
        [
            frame(
                "Cabs_1",
                ("NOTIFY_SUCCESS",),
                ("INFORM", "fare", "9"),
                call=("GetCab", cab),
                results=[cab | {"fare": "9"}],
            )
        ],
    ]
    logged = [{"speaker": "SYSTEM" if n % 2 else "USER", "frames": frames} for n, frames in enumerate(turns)]
    return {"dialogue_id": "1_00003", "turns": logged}


@pytest.fixture
def sgd_folder(tmp_path):
    return write(tmp_path / "sgd", {"dev/schema.json": SCHEMA, "dev/dialogues_001.json": [sgd_dialogue()]})


def test_sgd_calls_become_steps_and_unspoken_values_references(sgd_folder):
    assert lines(only_dialogue(load_corpus("sgd", sgd_folder)))[:6] == [
        "user: [Pools_1] inform_intent(FindPool) inform(town=Wren)",
        "search: FindPool(town=Wren) -> 2 found",
        "system: offer(pool=Lido)",
        "user: [Pools_1] request_alts",
        "system: offer(pool=Baths)",
        "user: [Pools_1] select [Cabs_1] inform_intent(GetCab) refer(to=1 Quay)",
    ]


def test_sgd_goal_and_database_are_rebuilt(sgd_folder, table):
    corpus = load_corpus("sgd", sgd_folder)
    _, another, cab = only_dialogue(corpus).goal.tasks
    assert another.follows
    assert (cab.links, cab.carried, cab.asks) == ({"to": Link(1, "street")}, ["to"], ["fare"])
    assert corpus.service("Pools_1").intents[0].offers == ("pool",)
    assert corpus.database.search("Pools_1", "FindPool", {"town": "wren"}) == [0, 1]
    assert table(corpus, corpus.select("dev")).play().verdicts == ["success"]


def test_a_zip_reads_like_its_folder(sgd_folder, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "sgd")
    assert only_dialogue(load_corpus("sgd", archive)) == only_dialogue(load_corpus("sgd", sgd_folder))


def test_the_cache_follows_the_content(sgd_folder):
    before = load_corpus("sgd", sgd_folder)
    assert load_corpus("sgd", sgd_folder) is before
    write(sgd_folder, {"dev/dialogues_001.json": [sgd_dialogue() | {"dialogue_id": "other"}]})
    assert load_corpus("sgd", sgd_folder).ids == ["other"]


def test_a_missing_split_names_those_found_and_the_option(sgd_folder):
    corpus = load_corpus("sgd", sgd_folder)
    with pytest.raises(InputError, match=r"no 'train' split.*val \(or dev\).*--train-split"):
        corpus.select("heldout")
    with pytest.raises(InputError, match=r"no 'test' split.*--split"):
        corpus.select("test", "val")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"dialogue_id": "x", "turns": [', r"dialogues_001\.json.*truncated"),
        ([{"dialogue_id": "x"}], r"dialogues_001\.json.*`turns`"),
        (json.dumps([sgd_dialogue()]).replace("Cabs_1", "Cabs_9"), "1_00003: unknown service 'Cabs_9'"),
        (
            json.dumps([sgd_dialogue()]).replace('"slot": "fare"', '"slot": "fair"'),
            "1_00003: unknown Cabs_1 slot 'fair'",
        ),
    ],
)
def test_a_bad_file_is_named(sgd_folder, content, message):
    with pytest.raises(InputError, match=message):
        load_corpus("sgd", write(sgd_folder, {"dev/dialogues_001.json": content}))


def test_the_wrong_corpus_and_a_cut_zip_are_named(sgd_folder, tmp_path):
    with pytest.raises(InputError, match="is not MultiWOZ"):
        load_corpus("multiwoz", sgd_folder)
    with pytest.raises(InputError, match="cut short"):
        load_corpus("sgd", write(tmp_path, {"cut.zip": "PK"}) / "cut.zip")


# MultiWOZ

TABLES = {
    "db/restaurant_db.json": [
        {
            "name": "the blue ladle",
            "food": "welsh",
            "area": "north",
            "pricerange": "cheap",
            "phone": "0100",
            "location": [1, 2],
        }
    ],
    "db/train_db.json": [
        {
            "trainID": "TR1",
            "departure": "a",
            "destination": "b",
            "day": "monday",
            "leaveAt": "23:40",
            "arriveBy": "00:30",
        }
    ],
}
GOAL = {
    "restaurant": {
        "info": {"food": "welsh"},
        "fail_info": {"food": "lunar"},
        "book": {"people": "2", "day": "monday", "time": "18:00", "invalid": False},
        "fail_book": {"time": "19:00"},
    },
    "taxi": {"info": {"destination": "home", "leaveAt": "21:00"}, "reqt": ["car type"]},
}
BOOKING = {"people": "2", "day": "monday", "time": "18:00"}
EXCHANGES = [
    (
        ("Welsh food, please.", {"Restaurant-Inform": [["Food", "Welsh"]]}),
        (
            "Blue Ladle? Shall I book?",
            {"Restaurant-Recommend": [["Name", "Blue Ladle"]], "Booking-Inform": [["none", "none"]]},
        ),
        {"semi": {"food": "welsh", "name": "the blue ladle", "area": "not mentioned"}, "book": {"booked": []}},
    ),
    (
        ("Yes, 2 of us on Monday at 18:00.", {"Restaurant-Inform": [["People", "2"], ["Time", "18:00"]]}),
        ("Done: X1.", {"Booking-Book": [["Ref", "X1"]]}),
        {"semi": {"food": "welsh"}, "book": BOOKING | {"booked": [{"name": "the blue ladle", "reference": "X1"}]}},
    ),
]
TURNS = [
    "user: [restaurant] inform_intent(find_restaurant) inform(food=welsh)",
    "search: find_restaurant(food=welsh) -> 1 found",
    "system: offer(name=the blue ladle) offer_intent(book_restaurant)",
    "user: [restaurant] affirm_intent inform(people=2) inform(time=18:00) inform(day=monday)",
    "book: book_restaurant(day=monday, time=18:00, people=2, name=the blue ladle) -> success",
    "system: inform(ref=x1) notify_success",
]


def dialogue21():
    log = []
    for (user, user_acts), (system, system_acts), state in EXCHANGES:
        log.append({"text": user, "dialog_act": user_acts, "metadata": {}})
        log.append({"text": system, "dialog_act": system_acts, "metadata": {"restaurant": state}})
    return {"goal": GOAL, "log": log}


def test_multiwoz_gains_intents_calls_and_a_yes(tmp_path):
    corpus = load_corpus("multiwoz", write(tmp_path, TABLES | {"val.json": {"SNG1": dialogue21()}}))
    assert lines(only_dialogue(corpus)) == TURNS
    assert len(corpus.services) == 7


def test_multiwoz_goal_scripts_its_failures_and_links_its_taxi(tmp_path, table):
    corpus = load_corpus("multiwoz", write(tmp_path, TABLES | {"test.json": {"SNG1": dialogue21()}}))
    tasks = only_dialogue(corpus).goal.tasks
    assert [task.outcome for task in tasks] == ["failure", "success", "failure", "success", "success"]
    assert tasks[-1].links == {"departure": Link(3, "name")}
    assert table(corpus, corpus.select("test")).play().verdicts == ["success"]


def test_a_train_that_arrives_after_midnight_is_not_early(tmp_path):
    corpus = load_corpus("multiwoz", write(tmp_path, TABLES | {"val.json": {"SNG1": dialogue21()}}))
    assert corpus.database.search("train", "find_train", {"arrive_by": "9:00"}) == []
    assert corpus.database.search("train", "find_train", {"leave_at": "9:00"}) == [0]


def test_cambridge_release_is_split_by_its_list_files(tmp_path):
    data = {f"{id_}.json": dialogue21() for id_ in ("A", "B", "C")}
    write(tmp_path, TABLES | {"data.json": data, "valListFile.txt": "B.json\r\n", "testListFile.json": "C.json\n"})
    for path in (tmp_path, tmp_path / "data.json"):
        corpus = load_corpus("multiwoz", path)
        assert [corpus.ids[corpus.select(split, "other")[0]] for split in ("train", "val", "test")] == ["A", "B", "C"]
        assert len(corpus.table("restaurant")) == 1


def test_multiwoz_22_gives_the_same_turns_and_a_goal_from_its_states(tmp_path, table):
    turns, acts = [], []
    for (user, user_acts), (system, system_acts), state in EXCHANGES:
        values = state["semi"] | {f"book{slot}": value for slot, value in state["book"].items() if slot != "booked"}
        frames = [frame("restaurant", state={f"restaurant-{slot}": value for slot, value in values.items()})]
        turns += [
            {"speaker": "USER", "utterance": user, "frames": frames},
            {"speaker": "SYSTEM", "utterance": system, "frames": []},
        ]
        acts += [{"dialog_act": user_acts}, {"dialog_act": system_acts}]
    files = {
        "dev/dialogues_001.json": [{"dialogue_id": "SNG1.json", "turns": turns}],
        "dialog_acts.json": {"SNG1.json": dict(enumerate(acts))},
    }
    corpus = load_corpus("multiwoz", write(tmp_path, TABLES | files))
    assert lines(only_dialogue(corpus)) == TURNS
    search, booking = only_dialogue(corpus).goal.tasks
    assert (search.constraints, booking.links) == ({"food": "welsh"}, {"name": Link(0, "name")})
    assert table(corpus, corpus.select("dev")).play().verdicts == ["success"]


# The real corpora


@pytest.mark.parametrize(("name", "split", "train_split"), [("sgd", "dev", "train"), ("multiwoz", "test", "val")])
def test_real_goals_are_playable_and_the_rule_policy_meets_them(name, split, train_split, request, table):
    corpus = request.getfixturevalue(name)
    numbers = corpus.select(split, train_split)
    assert len(GoalSet(corpus, numbers).playable) >= 0.97 * len(numbers)
    assert table(corpus, numbers).play().verdicts.count("success") >= 0.98 * len(numbers)


def test_the_tenths_are_apart_from_training(sgd):
    train, tune, heldout = (set(sgd.select(split)) for split in ("train", "tune", "heldout"))
    assert len(train | tune | heldout) == len(train) + len(tune) + len(heldout) == 12_174
    assert min(len(tune), len(heldout)) > 1100


@pytest.mark.parametrize(("file", "n_dialogues"), [("multiwoz-2.1-data.json", 5), ("multiwoz-2.2-sample.zip", 21)])
def test_real_samples_of_other_releases(real_data, file, n_dialogues):
    corpus = load_corpus("multiwoz", real_data / "formats" / file)
    assert len(corpus.ids) == n_dialogues
    assert all(corpus.dialogue(number).turns for number in range(n_dialogues))
