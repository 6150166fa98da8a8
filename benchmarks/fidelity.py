"""Is the user like the logged ones? Compares its next acts with a classifier's, and its dialogues with the logs."""

import numpy as np
from common import corpus_keywords, corpus_parser, print_table
from sklearn.ensemble import HistGradientBoostingClassifier

from todflow_agents import evaluate
from todflow_sim.acts import N_USER_ACTS, N_USER_SLOT_ACTS
from todflow_sim.engine.habits import Choosing
from todflow_sim.engine.statuses import FLAGS, SLOT_STATUSES
from todflow_sim.loading import load_corpus
from todflow_sim.personas import Persona, cast, corpus_habits
from todflow_sim.replay import imagine_user, n_acts, stored_log, user_parts, walk
from todflow_sim.simulator import GoalSet
from todflow_sim.world import build_world

N_TRAINING = 2000  # dialogues for the classifier
CUTS = np.arange(0.2, 0.65, 0.05)  # on a chance; the user and the classifier each get the best on `tune`


def situation(world, states, rows):
    """All that the agenda user goes by: numbers for the turn, and slot sets for the current and the next task."""
    agenda, each = states["agenda"][rows], np.arange(len(rows))
    begun = agenda["opened"] != 0
    position = np.where(begun, agenda["task"] + 1, 0)
    more = position < agenda["n_tasks"]
    now, upcoming = (world.tasks[agenda["first_task"] + at] for at in (agenda["task"], position * more))
    entry = agenda["ledger"][each, agenda["task"]]
    status = states["frames"]["status"][rows, states["active"][rows]] * begun[:, None]
    intent, next_intent = (world.services["intents"][task["service"], task["intent"]] for task in (now, upcoming))

    own = [agenda[name] for name in ("unsaid", "wanted", "wavering", "wrong", "asked", "echoed")]
    own += [now["asks"] & ~entry["answered"], *status[:, SLOT_STATUSES].T]
    own = np.stack(own, axis=1) * begun[:, None]
    coming = [upcoming["untold"], upcoming["carried"], upcoming["asks"], next_intent["required"]]
    coming = np.stack(coming, axis=1) * more[:, None]
    same = upcoming["service"] == now["service"]
    numbers = [begun, more, same, intent["transactional"], next_intent["transactional"], now["outcome"]]
    numbers += [upcoming["follows"], upcoming["another"], *(agenda[name] * begun for name in ("closed", "declined"))]
    numbers += [value * begun for value in (entry["settled"], entry["result"], entry["entity"] >= 0)]
    turn = np.column_stack([*numbers, status[:, FLAGS], np.bitwise_count(own), np.bitwise_count(coming)])
    return turn, own, coming, now["service"], upcoming["service"]


def by_service(parts, current, upcoming):
    """A turn's acts as (turns, 2, act types): to the current service, and to another one that comes next."""
    acts = np.zeros((len(current), 2, N_USER_ACTS), np.int64)
    for service, said in parts:
        acts[:, 0, N_USER_SLOT_ACTS:] |= said[:, N_USER_SLOT_ACTS:N_USER_ACTS]
        for side, addressed in enumerate((service == current, (service == upcoming) & (service != current))):
            acts[:, side, :N_USER_SLOT_ACTS] |= said[:, :N_USER_SLOT_ACTS] * addressed[:, None]
    return acts


class Turns:
    """The logged user turns of some dialogues, beside what the agenda user would have said."""

    def __init__(self, corpus, world, numbers, cuts=()):
        # The most likely turn follows each habit whose chance is above a half, or here above a cut.
        worlds = [world._replace(habits=world.habits + 0.5 - cut) for cut in cuts]
        batches = []

        def watch(moment):
            if moment.by_user:
                *inputs, current, upcoming = situation(world, moment.states, moment.rows)
                logged = list(user_parts(moment.states, moment.rows))
                imagined = [imagine_user(world, moment, Choosing.SAMPLE)]
                imagined += [imagine_user(shifted, moment, Choosing.MOST_LIKELY) for shifted in worlds]
                turns = [by_service(parts, current, upcoming) for parts in (logged, *imagined)]
                strayed = sum(n_acts(said[:, :N_USER_SLOT_ACTS]) for _, said in logged) - n_acts(
                    turns[0][..., :N_USER_SLOT_ACTS]
                ).sum(axis=1)
                batches.append((*inputs, current == upcoming, strayed, *turns))

        walk(world, stored_log(corpus, GoalSet(corpus, numbers).playable), watch)
        self.turn, own, coming, same, strayed, self.logged, self.sampled, *self.likely = map(
            np.concatenate, zip(*batches, strict=True)
        )
        self.n_logged = n_acts(self.logged).sum() + strayed.sum()
        # A slot is a candidate if any of the sets has it.
        sets = np.stack(
            [np.column_stack([own, coming * same[:, None]]), np.column_stack([own * 0, coming * ~same[:, None]])],
            axis=1,
        )
        present = np.bitwise_or.reduce(sets, axis=2)[..., None] >> np.arange(corpus.n_slots) & 1
        self.at, self.side, self.slot = np.nonzero(present)
        bits = sets[self.at, self.side] >> self.slot[:, None] & 1
        self.by_slot = np.column_stack([self.side, bits, self.turn[self.at]]).astype(np.float32)

    def examples(self, act):
        if act < N_USER_SLOT_ACTS:
            return self.by_slot, self.logged[self.at, self.side, act] >> self.slot & 1
        return self.turn, self.logged[:, 0, act]

    def f1(self, acts):
        return 200 * n_acts(acts & self.logged).sum() / (n_acts(acts).sum() + self.n_logged)

    def classifier_f1(self, chances, cut):
        """`cut` is a threshold, or a function that draws one for each chance."""
        chosen = {act: chance > (cut(len(chance)) if callable(cut) else cut) for act, chance in chances.items()}
        hits = sum((self.examples(act)[1] * said).sum() for act, said in chosen.items())
        return 200 * hits / (sum(said.sum() for said in chosen.values()) + self.n_logged)


def next_act_rows(corpus, train_split, split):
    world = build_world(corpus, cast(corpus_habits(corpus, train_split), [Persona()]))
    training = corpus.select(train_split, train_split)
    train = Turns(corpus, world, training[:: len(training) // N_TRAINING + 1])
    tune = Turns(corpus, world, corpus.select("tune", train_split), CUTS)
    own_cut = CUTS[np.argmax([tune.f1(acts) for acts in tune.likely])]
    held = Turns(corpus, world, corpus.select(split, train_split), [own_cut])
    models = {
        act: HistGradientBoostingClassifier(max_iter=60, l2_regularization=1, early_stopping=False).fit(
            *train.examples(act)
        )
        for act in range(N_USER_ACTS)
        if train.examples(act)[1].any()
    }
    on_tune, on_held = (
        {act: model.predict_proba(turns.examples(act)[0])[:, 1] for act, model in models.items()}
        for turns in (tune, held)
    )
    threshold = max(CUTS, key=lambda cut: tune.classifier_f1(on_tune, cut))
    yield "most likely turn", f"{held.f1(held.likely[0]):.1f}", f"{held.classifier_f1(on_held, threshold):.1f}"
    yield (
        "sampled turn",
        f"{held.f1(held.sampled):.1f}",
        f"{held.classifier_f1(on_held, np.random.default_rng(0).random):.1f}",
    )


def shape(dialogues):
    spoken = {
        who: [turn for one in dialogues for turn in one.turns if turn.speaker == who and not turn.call]
        for who in ("user", "system")
    }
    return {
        "steps a dialogue, calls included": np.mean(
            [sum(turn.speaker == "system" for turn in one.turns) for one in dialogues]
        ),
        "user turns a dialogue": len(spoken["user"]) / len(dialogues),
        **{
            f"acts a {who} turn": np.mean(
                [len({(act.service, act.type, act.slot) for act in turn.acts}) for turn in turns]
            )
            for who, turns in spoken.items()
        },
    }


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--split")
    arguments = parser.parse_args()
    corpus = load_corpus(arguments.corpus, arguments.data)
    split = arguments.split or corpus.report_split
    print_table(["next-act F1", "agenda user", "classifier"], next_act_rows(corpus, arguments.train_split, split))

    logs = shape([corpus.dialogue(number) for number in corpus.select(split, arguments.train_split)])
    played = shape(
        [row["dialogue"] for row in evaluate("rule", record=True, split=split, **corpus_keywords(arguments))]
    )
    rows = (
        [name, f"{logs[name]:.2f}", f"{played[name]:.2f}", f"{played[name] / logs[name] - 1:+.0%}"] for name in logs
    )
    print_table(["mean", "logs", "with the rule agent", "difference"], rows)


if __name__ == "__main__":
    main()
