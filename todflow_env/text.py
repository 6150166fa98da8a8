"""The text view of the environment, for language-model agents. The user, the database and the judge are the same."""

import random
from collections.abc import Sequence
from functools import cached_property
from typing import Any, SupportsFloat

import gymnasium
import msgspec
import numpy as np

from todflow_env.batch import DialogueBatch
from todflow_env.graph.model import Speaker
from todflow_env.single import DialogueEnv
from todflow_sim.dialogue import Call, Turn
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.language import Context, Language, load_language
from todflow_sim.language.context import in_context
from todflow_sim.schema import Service

MAX_CHARACTERS = 10_000  # of one message; the rest goes unheard


class TextChannel:
    """Words a batch's dialogues, and plays the turns that agents make up themselves."""

    def __init__(self, batch: DialogueBatch) -> None:
        self.batch = batch
        batch.simulator.record = True
        self.refusals: dict[int, str] = {}
        """By row, why its latest call was refused."""

    @cached_property
    def language(self) -> Language:
        return load_language(self.batch.corpus, self.batch.config.train_split)

    def word(self, turn: Turn, row: int, position: int = 0) -> Turn:
        """Gives a turn its text, if it has none. The wording depends only on the episode's seed."""
        if not turn.text and not turn.call:
            turn.text = self.language.say(turn, random.Random(int(self.batch.states[row].stream) << 16 | int(position)))
        return turn

    def worded(self, row: int, heard: bool = True) -> list[Turn]:
        """A row's dialogue as the agent heard it, or else as it was said, each turn with its acts and its text."""
        turns = (self.batch.simulator.heard_turns if heard else self.batch.simulator.turns)[row]
        return [self.word(turn, row, position) for position, turn in enumerate(turns)]

    def history(self, row: int) -> list[Turn]:
        """A row's dialogue in words and calls alone."""
        return [turn if turn.call else Turn(turn.speaker, text=turn.text) for turn in self.worded(row)]

    def context(self, row: int, speaker: Speaker, unrecorded: Turn | None = None) -> Context:
        """What is known before a speaker's next words. `unrecorded` is a message that they are answering."""
        simulator, services = self.batch.simulator, self.batch.config.services or ()
        if self.batch.states[row].n_frames == 0:
            return Context(services=services)
        turns = [*simulator.heard_turns[row], *filter(None, [unrecorded]), Turn(speaker)]
        *_, (_, context) = in_context(turns, self.batch.corpus)
        state = simulator.tracked(row)[-1]
        rows = [*context.rows, *filter(None, [state.entity, state.values])]
        return Context(state.service, context.acts, rows, services)

    def supply(self, rows: Array, turns: Sequence[Turn]) -> None:
        """Sets the rows' next step. Text without acts is read by the NLU, and a refused call leaves a silence."""
        played = [self._checked(row, turn) for row, turn in zip(rows.tolist(), turns, strict=True)]
        if unread := [position for position, turn in enumerate(played) if turn.text and not (turn.acts or turn.call)]:
            texts = [played[position].text[:MAX_CHARACTERS] for position in unread]
            contexts = [self.context(rows[position], "system") for position in unread]
            for position, acts in zip(unread, self.language.understand(texts, "system", contexts), strict=True):
                played[position] = Turn("system", acts, played[position].text)
        self.batch.simulator.supply(rows, played)

    def _checked(self, row: int, turn: Turn) -> Turn:
        self.refusals.pop(row, None)
        if turn.speaker != "system":
            raise InputError(f"an agent's turn must have the speaker 'system', not {turn.speaker!r}")
        if turn.call is None:
            return turn
        try:
            service = self.batch.corpus.service(turn.call.service or self.batch.simulator.service(row).name)
            service.intent(turn.call.intent).check(turn.call.parameters)
        except InputError as error:
            self.refusals[row] = str(error)
            return Turn("system")
        return Turn("system", call=Call(service.name, turn.call.intent, turn.call.parameters))


class _ToolCall(msgspec.Struct):
    name: str
    arguments: dict[str, str | int | float | bool | None] = {}


def tools(service: Service) -> list[dict[str, Any]]:
    """A service's intents as function descriptions, in the JSON Schema form that chat models take."""
    return [
        {
            "name": intent.name,
            "description": intent.description or service.description,
            "parameters": {
                "type": "object",
                "properties": {
                    slot.name: {"type": "string", "description": slot.description}
                    | ({"examples": list(slot.values)} if slot.values else {})
                    | ({"default": intent.defaults[slot.name]} if slot.name in intent.defaults else {})
                    for slot in map(service.slot, intent.inputs)
                },
                "required": list(intent.required),
            },
        }
        for intent in service.intents
    ]


class AnyText(gymnasium.spaces.Text):
    """Gymnasium's `Text` holds only a listed set of characters."""

    def __init__(self) -> None:
        super().__init__(max_length=80)

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class TextView(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Takes and gives text.

    An action is a message, or a call as JSON: `{"name": "find_restaurant", "arguments": {"cuisine": "Thai"}}`.
    An observation is what the user says, or the call's result as JSON. `info` names the active `service` and lists its
    `tools`. A call that the backend refuses costs a turn, and `info["error"]` says why.
    """

    def __init__(self, env: gymnasium.Env[Array, Array]) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, DialogueEnv):
            raise InputError("TextView wraps a single dialogue environment")
        self.batch = env.unwrapped.batch
        self.channel = TextChannel(self.batch)
        self.observation_space, self.action_space = AnyText(), AnyText()
        self._tools = {service.name: tools(service) for service in self.batch.corpus.services}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._observation(), self._described(info)

    def step(self, action: str) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        if not isinstance(action, str):
            raise InputError(f"an action of the text view is a string, not {type(action).__name__}")
        turn, error = Turn("system", text=action), ""
        if action.lstrip().startswith("{"):
            try:
                call = msgspec.json.decode(action, type=_ToolCall)
                parameters = {slot: str(value) for slot, value in call.arguments.items() if value is not None}
                turn = Turn("system", call=Call("", call.name, parameters))
            except msgspec.DecodeError as problem:
                turn, error = Turn("system"), f"cannot read the call: {problem}"
        self.channel.supply(self.batch.all_rows, [turn])
        _, reward, terminated, truncated, info = self.env.step(np.zeros(self.batch.n_actions, np.int8))
        if error := error or self.channel.refusals.get(0, ""):
            info["error"] = error
        return self._observation(), reward, terminated, truncated, self._described(info)

    def _observation(self) -> str:
        turn = self.channel.worded(0)[-1]
        if call := turn.call:
            result = {"outcome": call.outcome, "count": call.count, "results": call.results}
            return msgspec.json.encode(result | ({"reference": call.reference} if call.reference else {})).decode()
        return turn.text if turn.speaker == "user" else ""

    def _described(self, info: dict[str, Any]) -> dict[str, Any]:
        service = self.batch.simulator.service(0).name
        return info | {"service": service, "tools": list(self._tools[service])}
