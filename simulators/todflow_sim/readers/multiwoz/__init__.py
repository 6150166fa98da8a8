"""Reads MultiWOZ 2.1, in split files or as Cambridge's data.json, and MultiWOZ 2.2."""

from collections import defaultdict

from todflow_sim.corpus import Contents
from todflow_sim.database import Database
from todflow_sim.dialogue import Dialogue
from todflow_sim.readers.logged_goals import Tables, goal_from_log
from todflow_sim.readers.multiwoz import release21, release22
from todflow_sim.readers.multiwoz.ontology import SERVICES, Speller, read_tables
from todflow_sim.readers.multiwoz.turns import read_turns
from todflow_sim.readers.source import Source


def read_multiwoz(source: Source) -> Contents:
    services, tables = list(SERVICES.values()), Tables(read_tables(source))
    database = Database.build(services, tables.rows)
    speller = Speller(tables.rows)
    splits: dict[str, list[Dialogue]] = defaultdict(list)
    if source.find(r"dialog_acts\.json") and source.find(r"dialogues_\d+\.json"):
        for split, id_, log in release22.read_logs(source):
            turns = read_turns(log, database, speller)
            splits[split].append(Dialogue(goal_from_log(id_, turns, SERVICES, tables), turns))
        database = Database.build(services, tables.rows)  # the logs add the taxis that were booked
    else:
        for split, id_, raw in release21.read_dialogues(source):
            turns = read_turns(release21.annotated_turns(raw), database, speller)
            splits[split].append(Dialogue(release21.read_goal(id_, raw.goal, turns, database, speller), turns))
    return Contents(services, database, dict(splits), "test" if "test" in splits else "heldout")
