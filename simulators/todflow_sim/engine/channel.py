"""The noisy channel between the user and the tracker.

A confidence is calibrated but imperfect. Each turn and each value first draws its own risk of error, whose mean is
set by `noise`. The error then happens with that probability, and the tracker is told one minus the risk.
"""

from todflow_sim.acts import N_SYSTEM_ACTS, N_USER_ACTS, UserAct
from todflow_sim.engine.bits import members
from todflow_sim.engine.chance import other_value, uniform
from todflow_sim.engine.jit import rule
from todflow_sim.engine.records import Record, World

# The share of values that are misheard is `noise` itself.
LOST = 1 / 3  # times `noise`: the share of acts that are lost, or for yes and no swapped


@rule
def _risk(state: Record, mean: float) -> float:
    return uniform(state) ** (1 / mean - 1) if mean else 0.0


@rule
def transmit(world: World, state: Record, said: Record, heard: Record) -> None:
    noise, revealed = world.setting[0].noise, world.setting[0].revealed
    risk = _risk(state, LOST * noise)
    heard.service, heard.intent, heard.clarity = said.service, said.intent, 1 - risk
    for act in range(N_SYSTEM_ACTS):
        heard.acts[act] = said.acts[act]
    if noise:
        yes, no = said.acts[UserAct.AFFIRM], said.acts[UserAct.NEGATE]
        for act in range(N_USER_ACTS):
            for slot in members(said.acts[act]):
                heard.acts[act] &= ~((uniform(state) < risk) << slot)
        heard.acts[UserAct.AFFIRM], heard.acts[UserAct.NEGATE] = (no, yes) if uniform(state) < risk else (yes, no)
    if revealed:
        heard.acts[UserAct.INFORM], heard.acts[UserAct.REFER] = said.acts[UserAct.INFORM], said.acts[UserAct.REFER]
    for slot in members(heard.acts[UserAct.REFER]):
        heard.values[slot], heard.confidence[slot] = said.values[slot], 1.0
    for slot in members(heard.acts[UserAct.INFORM]):
        risk = _risk(state, 0.0 if revealed else noise)
        heard.values[slot], heard.confidence[slot] = said.values[slot], 1 - risk
        if risk and uniform(state) < risk:
            heard.values[slot] = other_value(world, state, world.services[said.service], slot, said.values[slot])
