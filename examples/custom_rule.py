"""A rule in plain text binds any agent, with no retraining. Here, nothing is booked until the user has said yes."""

from todflow_agents import evaluate, summarise

RULES = [
    "book only after the user affirmed",
    # A prohibition does not teach another way, so this rule gives the agent the step that it now needs.
    "always confirm when agreed and it is required until the user affirmed",
]


def books_unasked(dialogue):
    acts = [act.type for turn in dialogue.turns for act in turn.acts]
    return "book" in acts and "affirm" not in acts[: acts.index("book")]


for name, rules in {"without the rules": [], "with the rules": RULES}.items():
    episodes = evaluate("rule", rules=rules, services="ferries", record=True)
    unasked = sum(books_unasked(episode["dialogue"]) for episode in episodes)
    print(f"{name}, booked unasked: {unasked}, success: {summarise(episodes)['success']:.3f}")
