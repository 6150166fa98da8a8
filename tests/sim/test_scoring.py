import json
import zipfile

import pytest

from todflow_sim.errors import InputError
from todflow_sim.readers.source import Source
from todflow_sim.scoring import (
    PredictedTurn,
    Scorer,
    normalise_placeholders,
    read_prediction_archive,
    read_predictions,
)
from todflow_sim.scoring.completion import estimate_domains
from todflow_sim.scoring.venues import Venues

PUBLISHED = {
    "hdno": (93.3, 83.4, 17.8),
    "hdsa": (87.9, 79.4, 20.7),
    "galaxy-policy": (92.8, 83.5, 19.9),
    "lava": (95.9, 93.5, 10.8),
    "marco": (94.5, 87.2, 17.3),
    "ubar": (83.4, 70.3, 17.6),
    "galaxy-e2e": (85.4, 75.7, 19.6),
}

TABLES = {
    "restaurant": [
        {"name": "the copper ladle", "food": "thai", "area": "north"},
        {"name": "lemongrass yard", "food": "thai", "area": "south"},
        {"name": "the copper pot", "food": "portuguese", "area": "?"},
    ],
    "hotel": [{"name": "heron lodge", "type": "guesthouse", "parking": "yes"}, {"name": "grand", "type": "hotel"}],
    "attraction": [{"name": "kite museum", "type": "museum"}],
    "train": [
        {"trainID": "TR1", "destination": "ely", "leaveAt": "09:00", "arriveBy": "09:30"},
        {"trainID": "TR2", "destination": "ely", "leaveAt": "17:15", "arriveBy": "17:45"},
    ],
}
THAI = {"food": "thai"}
NORTH = {"food": "thai", "area": "north"}


def exchange(text, domain, state, spans=(), booked=()):
    metadata = {domain: {"semi": state, "book": {"booked": list(booked)}}}
    return [{"text": "..."}, {"text": text, "metadata": metadata, "span_info": [["Act", *span] for span in spans]}]


DIALOGUES = {
    "DINE1.json": {
        "goal": {"restaurant": {"info": NORTH, "reqt": ["phone", "food"], "book": {"people": "2"}}},
        "log": [
            *exchange("I do n't know which of the two you 'd like .", "restaurant", THAI, [("Choice", "2", 7, 7)]),
            *exchange(
                "Well, try Copper Ladle, on 555.",  # spans count tokens, though this text is not split into them
                "restaurant",
                NORTH,
                [("Phone", "555", 7, 7), ("Name", "Copper Ladle", 3, 4), ("Food", "Ladle", 4, 4)],
            ),
            *exchange("Your code is X1 .", "restaurant", NORTH, [("Ref", "X1", 3, 3)], [{"reference": "X1"}]),
        ],
    },
    "RIDE1.json": {
        "goal": {"train": {"info": {"destination": "ely", "leaveAt": "17:00"}, "reqt": ["duration"]}},
        "log": exchange("There is one this evening .", "train", {"destination": "ely", "leaveAt": "17:00"}),
    },
    "STAY1.json": {
        "goal": {"hotel": {"info": {"name": "heron lodge"}, "reqt": ["postcode"]}},
        "log": exchange("It is at AB1 .", "hotel", {"name": "heron lodge"}, [("Post", "AB1", 3, 3)]),
    },
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multiwoz")
    (folder / "test.json").write_text(json.dumps(DIALOGUES))
    (folder / "val.json").write_text(json.dumps({"OTHER1": DIALOGUES["RIDE1.json"]}))
    for domain, rows in TABLES.items():
        (folder / f"{domain}_db.json").write_text(json.dumps(rows))
    return folder


@pytest.fixture(scope="module")
def scorer(data):
    return Scorer(data)


def outcome(scorer, id_, *turns):
    scores = scorer.score({id_: [PredictedTurn(turn) if isinstance(turn, str) else turn for turn in turns]})
    return scores.inform, scores.success


def test_references_are_the_gold_responses_with_placeholders(scorer, data):
    assert scorer.references["dine1"] == [
        "i don't know which of the [count] you'd like .",
        "well, try [name], on [phone].",
        "your code is [reference] .",
    ]
    assert list(Scorer(data, "val").references) == ["other1"]


def test_the_references_score_full_marks(scorer):
    scores = scorer.score({id_: list(map(PredictedTurn, turns)) for id_, turns in scorer.references.items()})
    assert (scores.inform, scores.success, scores.bleu, scores.combined) == pytest.approx((100, 100, 100, 200))
    assert scores.dialogues == 3


def test_bleu_ignores_case_spacing_and_spelling_but_not_words(scorer):
    def bleu(response):
        return scorer.score({"STAY1.json": [PredictedTurn(response)]}).bleu

    assert bleu("It is  at [hotel_postcode].") == pytest.approx(100)
    assert bleu("it is at postcode .") < 50


@pytest.mark.parametrize(
    ("response", "normalised"),
    [
        ("[Hotel_Name] or [value_name]'s", "[name] or [name]'s"),
        ("[value_choice] [value_type]s, [hotel_type] -s", "[count] [type], [type]"),
        ("[restaurant_pricerange] -ly priced 4-star", "[price] priced 4-star"),
        ("[train_id] [value_id] [train] [train_trainid]", "[trainid] [trainid] [trainid] [trainid]"),
        ("[leave at] [bookday] [entrance fee] [taxi_destination]", "[time] [day] [price] [place]"),
        ("a[restaurant_id][weather][_]b", "ab"),
    ],
)
def test_placeholders_collapse_to_classes(response, normalised):
    assert normalise_placeholders(response) == normalised == normalise_placeholders(normalised)


@pytest.mark.parametrize(
    ("responses", "expected"),
    [
        (("", "[name] [phone]", "[ref]"), (100, 100)),
        (("[name]", "[phone]", "[ref]"), (0, 0)),  # offered before the area was known
        (("", "[phone]", "[ref]"), (0, 0)),
        (("", "[name]", "[ref]"), (100, 0)),
        (("", "[name] [phone] [ref]", ""), (100, 0)),  # a reference before the booking
    ],
)
def test_inform_and_success_with_gold_states(scorer, responses, expected):
    assert outcome(scorer, "dine1", *responses) == expected


@pytest.mark.parametrize(
    ("states", "inform"),
    [((NORTH, THAI), 100), ((THAI, NORTH), 100), ((NORTH, {"area": "south"}), 0), ((NORTH, {"food": "greek"}), 0)],
)
def test_an_offer_stands_until_one_that_does_not_contain_it(scorer, states, inform):
    turns = [PredictedTurn("[name]", {"Restaurant": state}) for state in states]
    assert outcome(scorer, "dine1", *turns, PredictedTurn("", {}))[0] == inform


def test_states_and_domains_serve_only_if_every_turn_has_them(scorer):
    astray = PredictedTurn("[name] [phone] [ref]", {"restaurant": {"area": "south"}}, ["hotel"])
    assert outcome(scorer, "dine1", astray, astray, "") == (100, 0)
    elsewhere = PredictedTurn("[postcode]", active_domains=["train"])
    assert outcome(scorer, "stay1", elsewhere) == (100, 0)  # the goal names the hotel, so none need be offered


def test_a_train_need_not_be_offered_but_must_be_right_if_it_is(scorer):
    assert outcome(scorer, "ride1", "goodbye") == (100, 100)
    assert outcome(scorer, "ride1", PredictedTurn("[train_id]", {"train": {"leave": "17:00"}})) == (100, 100)
    assert outcome(scorer, "ride1", PredictedTurn("[train_id]", {"train": {"leave": "08:00"}})) == (0, 0)


@pytest.mark.parametrize(
    ("domain", "state", "rows"),
    [
        ("restaurant", {"name": "copper"}, {0, 2}),
        ("restaurant", {"area": "north", "people": "2"}, {0, 2}),
        ("restaurant", {"food": "portugese"}, {2}),
        ("restaurant", {"food": "don't care", "area": "not mentioned"}, {0, 1, 2}),
        ("restaurant", {"food": "none"}, set()),
        ("hotel", {"type": "guest house", "parking": "free"}, {0}),
        *(("train", {"leaveAt": time}, {1}) for time in ("17 : 15", "after 5:15pm", "1715", "5 p.m.", "noon")),
        *(("train", {"arrive": time}, {0}) for time in ("9:30", "930", "10", "by 12 pm")),
        ("train", {"leave at": "17:16"}, set()),
    ],
)
def test_matching_rows(data, domain, state, rows):
    assert Venues(Source(data)).matching(domain, state) == rows


def test_the_active_domain_is_the_one_that_changed_last():
    hotel = {"hotel": {"area": "north"}}
    both = {"hotel": {"area": "south"}, "train": {"day": "monday", "people": "2"}}
    more = both | {"taxi": {"leave": "10:00"}, "restaurant": NORTH}
    estimated = list(estimate_domains([{}, hotel, hotel, both, both, more]))
    assert estimated == [[], ["hotel"], ["hotel"], ["hotel"], ["train"], ["restaurant"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_they_are(tmp_path, encoding):
    path = tmp_path / "mine.json"
    path.write_text('{"RIDE1.json": [{"response": "café", "active_domains": ["train"], "extra": 1}]}', encoding)
    assert read_predictions(path) == {"ride1": [PredictedTurn("café", None, ["train"])]}


def test_a_zip_is_read_by_member(tmp_path):
    (tmp_path / "hotel_db.json").write_text("[]")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("runs/a.json", "runs/b.json", "__MACOSX/runs/._a.json"):
            archive.writestr(name, json.dumps({"x": [{"response": name}]}))
    found = read_prediction_archive(tmp_path / "all.zip")
    assert found == {name: {"x": [PredictedTurn(f"runs/{name}.json")]} for name in "ab"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": [', "truncated"),
        ("[]", "Expected `object`"),
        ("{}", "no dialogues"),
        ('{"a": [{"text": "hi"}]}', "dialogue 'a'.*`response`"),
        ('{"a": [], "A.json": []}', "'a' appears twice"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "mine.json").write_text(content)
    with pytest.raises(InputError, match=rf"mine\.json.*{cause}"):
        read_predictions(tmp_path / "mine.json")


def test_predictions_must_fit_the_split(scorer):
    with pytest.raises(InputError, match="'other1' is not in MultiWOZ's test split"):
        outcome(scorer, "other1", "hi")
    with pytest.raises(InputError, match="'dine1' has 3 system turns, but the predictions have 1"):
        outcome(scorer, "dine1", "hi")


def test_the_data_must_have_the_split_and_the_tables(data, tmp_path):
    with pytest.raises(InputError, match="unknown split 'train'; choose from dev, test"):
        Scorer(data, "train")
    (tmp_path / "test.json").write_text(json.dumps(DIALOGUES))
    with pytest.raises(InputError, match=r"has no attraction_db\.json"):
        Scorer(tmp_path)


@pytest.fixture(scope="module")
def published(real_data):
    if not (archive := real_data / "multiwoz-predictions.zip").exists():
        pytest.skip(f"there is no {archive}")
    return Scorer(real_data / "multiwoz"), read_prediction_archive(archive)


@pytest.mark.parametrize("system", PUBLISHED)
def test_published_scores_are_reproduced(published, system):
    scorer, files = published
    scores = scorer.score(files[system])
    assert (scores.inform, scores.success, scores.bleu) == pytest.approx(PUBLISHED[system], abs=0.7)
    assert scores.dialogues == 1000
