"""Explanations and drawings."""

from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace

from todflow_env.batch import DialogueBatch
from todflow_env.config import EnvConfig
from todflow_env.graph.control import with_rules
from todflow_env.graph.diagram import Block, diagram
from todflow_env.graph.drawing import draw, picture
from todflow_env.graph.explaining import explain, render
from todflow_env.graph.grounding import GroundedGraph
from todflow_env.graph.model import FlowGraph, Rule
from todflow_env.kernels.conditions import Kind
from todflow_sim.acts import action_names
from todflow_sim.engine.statuses import N_STATUSES, STATUS_NAMES
from todflow_sim.errors import InputError
from todflow_sim.policy import rule_policy

GRAPH = FlowGraph(
    rules=[
        Rule("request", can=["missing and not told"]),
        Rule("request", "area", "sights", can=["found_many"]),
        Rule("book", can=["agreed and ready", "stale and failed and booked"], should=["agreed and ready"]),
    ]
)


def explained(demo, graph=GRAPH, **words):
    status = np.zeros(N_STATUSES, np.int64)
    for name, word in ({"exists": 1023} | words).items():
        status[STATUS_NAMES.index(name)] = word
    return {one.act: one for one in explain(GroundedGraph(graph, demo), 0, status)}


def test_each_act_has_its_reason(demo):
    acts = explained(demo, missing=0b11, told=0b10, agreed=1, ready=1)
    assert (acts["book"].verdict, acts["book"].clause, acts["book"].rule) == ("forced", "agreed and ready", 2)
    assert (acts["request(name)"].verdict, acts["request(name)"].reason) == ("allowed", "can: missing and not told")
    assert (acts["request(cuisine)"].verdict, acts["request(cuisine)"].unmet) == ("blocked", ("not told(cuisine)",))
    assert acts["greet"].cause == "no_rule"
    assert explained(demo, missing=1, ready=1)["book"].reason == "needs agreed"


def test_the_mask_s_own_rules_are_told_apart(demo):
    acts = explained(demo, required=1, filled=1, doubtful=1, agreed=1, ready=1)
    assert [acts[act].cause for act in ("confirm(name)", "request(name)", "book")] == ["repair", "repair", "lifted"]
    acts = explained(demo, with_rules(GRAPH, "never book", demo), agreed=1, ready=1)
    assert (acts["book"].cause, acts["book"].source) == ("never", "never book")
    assert {one.cause for act, one in acts.items() if act != "book"} == {"fallback"}


def test_the_text_shows_what_matters(demo):
    acts = explained(demo, missing=0b11).values()
    assert render(acts, done=["greet"]).splitlines() == [
        "allowed  request(name) request(cuisine)  <-  can: missing and not told",
        "blocked  greet*  <-  no rule allows it",
        "blocked  48 more, which no Can condition allows here",
    ]
    assert "book  <-  needs agreed and ready" in render(acts, everything=True)


def test_explanations_agree_with_the_live_mask(demo):
    batch = DialogueBatch(EnvConfig(noise=0.4, rules="never offer_intent"), 6)
    out, causes = batch.reset(batch.blank(), batch.all_rows), set()
    for _ in range(12):
        for row, state in enumerate(batch.states):
            frame = state.frames[state.active]
            verdicts = np.array(["blocked", "forced", "allowed"])[out.masks[row]]
            mask = dict(zip(action_names(demo.n_slots, batch.simulator.service(row)), verdicts, strict=True))
            for one in explain(batch.grounded, frame.service, frame.status):
                assert one.verdict == mask[one.act]
                causes.add(one.cause)
        batch.step(out, rule_policy(out.observations), batch.all_rows, reset_ended=True)
    assert causes >= {"should", "can", "repair", "never", "unmet"}


def test_a_diagram_has_a_block_for_each_clause(demo):
    grounded = GroundedGraph(GRAPH, demo)
    assert list(diagram(grounded, "ferries").acts) == ["request(<slot>)", "book"]
    assert diagram(grounded, "ferries", "book").acts["book"][0].kinds == (Kind.CAN, Kind.SHOULD)
    assert diagram(grounded, "sights", "request(area)").acts == {
        "request(area)": [
            Block((("missing(area)", False), ("told(area)", True)), (Kind.CAN,)),
            Block((("found_many", False),), (Kind.CAN,)),
        ]
    }
    with pytest.raises(InputError, match="no rule for greet"):
        diagram(grounded, "sights", "greet")


def test_a_picture_is_an_rgb_image(demo):
    whole, one = picture(GRAPH, demo, "sights"), picture(GRAPH, demo, "sights", "book")
    assert (whole.dtype, whole.shape[2]) == (np.uint8, 3)
    assert len(one) < len(whole)
    assert (whole == (0xFD, 0xE3, 0xB0)).all(axis=2).sum() > 3000  # the acts' fill


def test_names_stay_text(demo, tmp_path):
    name = r'<b>$\frac$ "x" &amp;'
    service = replace(demo.services[2], name=name)
    corpus = SimpleNamespace(name="odd", services=[service], service=lambda _: service)
    graph = FlowGraph(rules=GRAPH.rules[:1])
    for suffix in ("svg", "dot", "png"):
        draw(graph, corpus, name, tmp_path / f"graph.{suffix}")
    texts = {node.text for node in ElementTree.parse(tmp_path / "graph.svg").iterfind(".//{*}text")}
    assert {f"{name}: system acts", "told(<slot>)"} <= texts
    dot = (tmp_path / "graph.dot").read_text()
    assert r'label="<b>$\\frac$ \"x\" &amp;amp;: system acts"' in dot
    assert "status1 -> and0_0 [arrowhead=none style=dashed]" in dot
