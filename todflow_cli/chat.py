"""`todflow chat`"""

import shlex
from argparse import Namespace
from collections.abc import Callable

import numpy as np

from todflow_agents.evaluation import settings_for
from todflow_agents.playing import Player
from todflow_agents.protocol import Memoryless, Percept
from todflow_agents.registry import load_agent
from todflow_cli.output import say
from todflow_cli.settings import gather
from todflow_env.batch import DialogueBatch
from todflow_env.config import EnvConfig, convert
from todflow_env.graph.explaining import explain, render
from todflow_env.text import TextChannel
from todflow_sim.dialogue import Call, Goal, Turn
from todflow_sim.errors import InputError

COMMANDS = (
    "/why shows what the graph allowed and why, /state what is tracked, /acts the dialogue as acts, /quit leaves."
)
MAX_CALLS = 10  # in a row, after which the agent is taken to be stuck


class _Quit(Exception):
    pass


class _Console:
    """The keyboard, with the commands that work in either seat."""

    def __init__(self, batch: DialogueBatch, channel: TextChannel) -> None:
        self.batch, self.channel = batch, channel
        self.reasons: list[str] = []
        self.blocks: Callable[[int], str] | None = None  # an agent's own account of its latest turn

    def note_reasons(self) -> None:
        state = self.batch.states[0]
        frame = state.frames[state.active]
        if self.batch.graph:
            self.reasons.append(render(explain(self.batch.grounded, int(frame.service), frame.status)))

    def read(self, prompt: str, *own_commands: str) -> str:
        while True:
            line = input(prompt).strip()
            command = line.split()[0] if line.startswith("/") else ""
            if line and command in ("", *own_commands):
                return line
            if command == "/quit":
                raise _Quit
            if command == "/why":
                say("\n\n".join(self.reasons) or "The graph has had nothing to decide.")
            elif command == "/blocks" and self.blocks:
                say(self.blocks(0))
            elif command == "/state":
                for state in self.batch.simulator.tracked(0):
                    say(f"{state.service}, {state.intent}: {state.values}; on offer: {state.entity}")
            else:
                say(self.batch.transcript(0) if command == "/acts" else COMMANDS)


class _PersonAsUser:
    console: _Console

    def start(self, goal: Goal | None, rng: np.random.Generator) -> Turn:
        while not ((turn := self._listen(None)).acts and turn.acts[0].service):
            say("(Say what you are looking for.)")
        return turn

    def respond(self, message: Turn) -> Turn:
        say(f"agent: {self.console.channel.word(message, 0, self.console.batch.states[0].steps).text}")
        return self._listen(message)

    def _listen(self, message: Turn | None) -> Turn:
        channel, text = self.console.channel, self.console.read("  you: ")
        self.console.reasons.clear()
        return Turn("user", channel.language.understand([text], "user", [channel.context(0, "user", message)])[0], text)


class _PersonAsSystem(Memoryless):
    def __init__(self, console: _Console) -> None:
        self.console = console

    def act(self, percept: Percept) -> list[Turn]:
        while (line := self.console.read("you: ", "/search", "/book")).startswith("/"):
            try:
                return [Turn("system", call=self._call(line))]
            except ValueError as error:
                say(f"({error})")
        return [Turn("system", text=line)]

    def _call(self, line: str) -> Call:
        """A call with the tracked values, and any that follow the command as slot=value."""
        command, *assignments = shlex.split(line)
        simulator = self.console.batch.simulator
        service, state = simulator.service(0), simulator.tracked(0)[-1]
        fitting = [intent for intent in service.intents if intent.transactional == (command == "/book")]
        if not fitting:
            raise InputError(f"{service.name} has nothing to {command[1:]}")
        intent = next((intent for intent in fitting if intent.name == state.intent), fitting[0])
        parameters = {slot: value for slot, value in state.values.items() if slot in intent.inputs}
        parameters |= {slot: value for slot, _, value in (assignment.partition("=") for assignment in assignments)}
        intent.check(parameters)
        return Call(service.name, intent.name, parameters)


def chat(arguments: Namespace) -> None:
    settings = settings_for(arguments.agent, gather(arguments))
    seed = settings.pop("seed", None)
    config = convert(settings, EnvConfig)
    try:
        _play_system(config, seed) if arguments.as_system else _play_user(config, arguments.agent, seed or 0)
    except (_Quit, EOFError):
        say()


def _play_user(config: EnvConfig, name: str, seed: int) -> None:
    person = _PersonAsUser()
    batch = DialogueBatch(config, 1, user=lambda: person, goals=[], record=True)
    player = Player(load_agent(name, config, seed), batch)
    person.console = console = _Console(batch, player.channel)
    services = config.services or [service.name for service in batch.corpus.services]
    say(f"You are the user. The agent knows about: {', '.join(services)}.\n{COMMANDS}")
    if describe := getattr(player.agent, "describe", None):
        console.blocks = describe
        say("/blocks shows the agent's own reasoning.")
    batch.simulator.seed(seed)
    player.reset(batch.all_rows)
    n_calls = 0
    while not player.out.ended[0]:
        console.note_reasons()
        player.step(batch.all_rows)
        n_calls = n_calls + 1 if batch.states[0].called else 0
        if n_calls:
            say(f"({str(batch.simulator.turns[0][-1]).strip()})")
        if n_calls > MAX_CALLS:
            raise InputError(f"{name} made {n_calls} calls without a word, and seems stuck")
    say(f"agent: {player.channel.worded(0)[-1].text}")


def _play_system(config: EnvConfig, seed: int | None) -> None:
    batch = DialogueBatch(config, 1, record=True)
    console = _Console(batch, TextChannel(batch))
    player = Player(_PersonAsSystem(console), batch)
    say("You are the agent. Type a message, or /search or /book to call the backend with the tracked values.")
    say(f"slot=value after either overrides one. {COMMANDS}")
    batch.simulator.seed(int(np.random.default_rng(seed).integers(2**31)))
    player.reset(batch.all_rows)
    while True:
        turn = console.channel.worded(0)[-1]
        if turn.call:
            say(f"({turn.call.outcome}) {turn.call.reference}", *turn.call.results, sep="\n  ")
        elif turn.speaker == "user":
            say(f"user ({batch.simulator.service(0).name}): {turn.text}")
        if player.out.ended[0]:
            break
        console.reasons.clear()
        console.note_reasons()
        player.step(batch.all_rows)
    say(batch.transcript(0).splitlines()[-1].strip())
