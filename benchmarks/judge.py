"""Does the judge agree with real dialogues? Replays a split's logs as they are, and with one fault put into each."""

import random
from collections import Counter
from itertools import pairwise

import numpy as np
from common import corpus_parser, print_table
from msgspec.structs import replace

from todflow_sim.engine.records import Ending
from todflow_sim.loading import load_corpus
from todflow_sim.replay import encode_log, stored_log, walk
from todflow_sim.simulator import GoalSet, verdict
from todflow_sim.world import build_world


def bookings(turns):
    return [turn for turn in turns if turn.call and turn.acts[0].type == "book" and turn.call.outcome == "success"]


def wrong_entity(corpus, turns, rng):
    """The offer after the last search becomes that of a row which the search would not find."""
    offers = [
        (search.call, message)
        for search, message in pairwise(turns)
        if search.call and search.acts[0].type == "search" and any(act.type == "offer" for act in message.acts)
    ]
    if not offers:
        return False
    call, message = offers[-1]
    table, slots = corpus.table(call.service), {act.slot for act in message.acts if act.type == "offer"}
    fitting = corpus.database.search(call.service, call.intent, call.parameters)
    right = {tuple(table[row].get(slot) for slot in slots) for row in fitting}
    wrong = [row for row in rng.sample(table, min(len(table), 50)) if row.keys() >= slots]
    wrong = [row for row in wrong if tuple(row[slot] for slot in slots) not in right]
    if wrong:
        message.acts = [replace(act, value=wrong[0][act.slot]) if act.type == "offer" else act for act in message.acts]
    return bool(wrong)


def wrong_booking_value(corpus, turns, rng):
    if made := [turn for turn in bookings(turns) if turn.call.parameters]:
        parameters = rng.choice(made).call.parameters
        parameters[rng.choice(list(parameters))] = "something else"
    return bool(made)


def missing_answer(corpus, turns, rng):
    """Removes an answer that is given nowhere else."""
    told = Counter((act.service, act.slot) for turn in turns if turn.speaker == "system" for act in turn.acts)
    asked = {
        (act.service, act.slot)
        for turn in turns
        if turn.speaker == "user"
        for act in turn.acts
        if act.type == "request"
    }
    answers = [
        (turn, act)
        for turn in turns
        for act in turn.acts
        if turn.speaker == "system" and act.type == "inform" and (act.service, act.slot) in asked
        if told[act.service, act.slot] == 1
    ]
    if answers:
        turn, act = rng.choice(answers)
        turn.acts.remove(act)
    return bool(answers)


def second_booking(corpus, turns, rng):
    if made := bookings(turns):
        booking = rng.choice(made)
        turns.insert(next(index for index, turn in enumerate(turns) if turn is booking), booking)
    return bool(made)


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--split", default="dev")
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.corpus, arguments.data)
    numbers = GoalSet(corpus, corpus.select(arguments.split, arguments.train_split)).playable
    endings, unmet = walk(build_world(corpus), stored_log(corpus, numbers))
    verdicts = Counter(map(verdict, endings, unmet)).most_common()
    print_table(["logs as they are", "dialogues", "share"], ([name, n, n / len(numbers)] for name, n in verdicts))

    rows, passing = [], numbers[endings == Ending.SUCCESS]
    for fault in (wrong_entity, wrong_booking_value, missing_answer, second_booking):
        rng = random.Random(0)
        copies = {number: corpus.dialogue(number) for number in passing}
        copies = {number: copy for number, copy in copies.items() if fault(corpus, copy.turns, rng)}
        log = encode_log(corpus, np.array(list(copies)), list(copies.values()))
        judged, _ = walk(build_world(corpus), log)
        rows.append([fault.__name__.replace("_", " "), len(copies), int((judged != Ending.SUCCESS).sum())])
    print_table(["fault", "copies", "judged failures"], rows)


if __name__ == "__main__":
    main()
