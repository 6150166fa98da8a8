"""What the graph does around each step: it masks the action before, and shapes the reward after."""

from todflow_env.kernels.conditions import N_KINDS, Conditions, Kind, evaluate, existing, in_doubt, to_mask
from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct
from todflow_sim.engine.bits import members, size
from todflow_sim.engine.jit import kernel, rule
from todflow_sim.engine.records import FLAG, INT, REAL, SET, Array, Ending, Record, record
from todflow_sim.engine.reference import by_reference
from todflow_sim.engine.script import Script
from todflow_sim.engine.system import count_acts, pack

OFF, ON, FREE = 0, 1, 2
MAX_MILESTONES = 63
DITHERING = 2  # in violations

FLOW = record(
    service=INT,
    violations=INT,  # in the latest step
    total_violations=INT,
    dithered=FLAG,  # the latest step did not make the call that was due
    milestones=INT,
    potential=REAL,
    progress_reward=REAL,
    violation_reward=REAL,
    call_due=FLAG,  # the graph would force a call, but for a doubt
    verdicts=(SET, (N_KINDS, N_SYSTEM_ACTS)),
    reached=SET,  # of the milestones
)
GUIDANCE = record(potential=REAL, violation=REAL, discount=REAL, has_graph=FLAG, shown=FLAG, enforced=FLAG)


@kernel
def constrain(services: Array, states: Array, flows: Array, rows: Array, guidance: Array, actions: Array) -> None:
    """Takes each row's acts, counts those against the graph, and if it is enforced applies Algorithm 1 to them.

    A turn with values of its own only loses what a person's rule forbids: the graph has no values for the acts that it
    would add, and cannot take words out of a sentence that it merely finds unusual.
    """
    for row in rows:
        state, flow = states[row], flows[row]
        acts, verdicts = state.message.acts, flow.verdicts
        if state.scripted == Script.NONE:
            pack(actions[row], services[state.frames[state.active].service].n_slots, acts)
        elif state.scripted == Script.CALL:
            booking = services[state.call.service].intents[state.call.intent].transactional
            for act in range(N_SYSTEM_ACTS):
                acts[act] = act == (SystemAct.BOOK if booking else SystemAct.SEARCH)
        flow.violations, idle = 0, guidance[0].has_graph
        for act in range(N_SYSTEM_ACTS if guidance[0].has_graph else 0):
            lawful = (acts[act] | verdicts[Kind.SHOULD, act]) & verdicts[Kind.CAN, act]
            flow.violations += size(lawful ^ acts[act])
            idle &= lawful == 0
            if guidance[0].enforced:
                acts[act] = lawful if state.scripted == Script.NONE else acts[act] & ~verdicts[Kind.NEVER, act]
        flow.dithered = flow.call_due and acts[SystemAct.SEARCH] | acts[SystemAct.BOOK] == 0
        flow.violations += idle  # or silence would be the surest way to keep to a graph
        if state.scripted == Script.CALL and count_acts(acts) == 0:
            state.scripted = Script.NONE


@kernel
def guide(
    arrays: Conditions,
    milestones: Array,
    states: Array,
    flows: Array,
    rows: Array,
    guidance: Array,
    masks: Array,
    rewards: Array,
    ended: Array,
) -> None:
    """Writes each row's next mask, its shaped reward and whether it has ended."""
    conditions = by_reference(arrays)
    for row in rows:
        state, flow = states[row], flows[row]
        frame = state.frames[state.active]
        if guidance[0].has_graph:
            evaluate(conditions, frame.service, frame.status, flow.verdicts)
            should = flow.verdicts[Kind.SHOULD]
            flow.call_due = in_doubt(frame.status) and should[SystemAct.SEARCH] | should[SystemAct.BOOK] != 0
            to_mask(frame.status, flow.verdicts)
        _write_mask(frame.status, flow, guidance[0].shown, masks[row])
        _shape(state, flow, milestones, guidance[0])
        rewards[row] = state.reward + flow.progress_reward + flow.violation_reward
        ended[row] = state.ending != Ending.ONGOING


@rule
def _write_mask(status: Array, flow: Record, shown: bool, mask: Array) -> None:
    for bit in range(len(mask)):
        mask[bit] = OFF
    for act in range(N_SYSTEM_SLOT_ACTS):
        forced = flow.verdicts[Kind.SHOULD, act] if shown else 0
        for slot in members(flow.verdicts[Kind.CAN, act] if shown else existing(status, act)):
            mask[slot * N_SYSTEM_SLOT_ACTS + act] = FREE - (forced >> slot & 1)
    for act in range(N_SYSTEM_SLOT_ACTS, N_SYSTEM_ACTS):
        setting = FREE * flow.verdicts[Kind.CAN, act] - flow.verdicts[Kind.SHOULD, act]
        mask[len(mask) - N_SYSTEM_ACTS + act] = setting if shown else FREE


@rule
def _shape(state: Record, flow: Record, milestones: Array, guidance: Record) -> None:
    """The potential counts the graph's preconditions that have come to hold, afresh for each service in turn.

    It is 0 at both ends of an episode, so the discounted sum of its rewards is 0 whatever the agent does.
    """
    frame, starting = state.frames[state.active], state.steps == 0
    if starting:
        flow.violations = flow.dithered = flow.total_violations = flow.milestones = 0
        flow.potential = 0.0
    holding = 0
    for index in range(len(milestones)):
        holding |= (frame.status[milestones[index]] != 0) << index
    reached = 0 if starting or frame.service != flow.service else flow.reached
    flow.milestones += 0 if starting else size(holding & ~reached)
    flow.reached = reached | holding
    flow.service = frame.service
    potential = guidance.potential * flow.milestones if state.ending == Ending.ONGOING else 0.0
    flow.progress_reward = guidance.discount * potential - flow.potential
    flow.potential = potential
    # With no mask to move it on, a learner would find that checking and asking again for ever breaks no rule.
    dithering = DITHERING if flow.dithered and not guidance.shown else 0
    flow.violation_reward = -guidance.violation * (flow.violations + dithering)
    flow.total_violations += flow.violations
