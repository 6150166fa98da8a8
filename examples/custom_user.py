"""A user in plain Python, who gives one value at a time and only when asked. The judge is the same as ever."""

from todflow_agents import evaluate, summarise
from todflow_sim.dialogue import Act, Goal, Task, Turn


class Laconic:
    """Pursues a goal of one search."""

    def start(self, goal, rng):
        self.task = goal.tasks[0]
        self.unsaid, self.questions = dict(self.task.constraints), list(self.task.asks)
        return Turn("user", [Act("inform_intent", value=self.task.intent, service=self.task.service)])

    def respond(self, message):
        asked = [act.slot for act in message.acts if act.type == "request" and act.slot in self.unsaid]
        if self.unsaid:
            slot = asked[0] if asked else next(iter(self.unsaid))
            return Turn("user", [Act("inform", slot, self.unsaid.pop(slot))])
        return Turn("user", [Act("request", self.questions.pop()) if self.questions else Act("goodbye")])


goals = [
    Goal("lunch", [Task("restaurants", "find_restaurant", {"cuisine": "Thai", "price": "cheap"}, asks=["phone"])]),
    Goal("outing", [Task("sights", "find_sight", {"kind": "garden"}, asks=["closes", "address"])]),
]
episodes = evaluate("rule", user=Laconic, goals=goals, record=True)
print(episodes[0]["transcript"])
print("success:", summarise(episodes)["success"])
