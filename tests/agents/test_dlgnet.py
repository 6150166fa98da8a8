"""Most tests use an untrained model: whatever its weights, grounding must hold."""

import math
import shutil

import msgspec
import numpy as np
import pytest
import torch

pytest.importorskip("transformers")

from msgspec.structs import replace
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from todflow_agents import evaluate
from todflow_agents.config import TrainConfig
from todflow_agents.dlgnet import engine, examples
from todflow_agents.dlgnet.agent import DLGNetAgent
from todflow_agents.dlgnet.blocks import DialogueAct, Flow, Results, parse, serialise
from todflow_agents.dlgnet.codebook import TURN_SEP
from todflow_agents.dlgnet.config import Decoding, DLGNetConfig, Layout
from todflow_agents.dlgnet.grounding import Advice
from todflow_agents.dlgnet.labelling import exchanges, label
from todflow_agents.dlgnet.learner import Learner
from todflow_agents.dlgnet.memory import Memory
from todflow_agents.dlgnet.model import Model
from todflow_agents.dlgnet.ontology import Ontology
from todflow_agents.dlgnet.responses import respond
from todflow_agents.dlgnet.scribe import Scribe
from todflow_agents.dlgnet.strategies import distribution, likelihoods, pick, write
from todflow_agents.dlgnet.templates import completed, delexicalise, fill
from todflow_agents.dlgnet.turn import TurnDecoder
from todflow_agents.evaluation import evaluation_batch, play
from todflow_agents.playing import Player
from todflow_agents.runs import Run
from todflow_agents.training import train
from todflow_cli.main import main
from todflow_env.config import EnvConfig, convert
from todflow_sim.dialogue import Act, Call, Turn
from todflow_sim.errors import InputError
from todflow_sim.scoring import read_predictions
from todflow_sim.storage import read

TINY = DLGNetConfig("small", layers=1, width=32, batch_size=4, episodes=2, decoding=Decoding(max_words=4))
PAPER = Layout("FULL", 3, response="generated", values="text", state="predicted", history=2, max_length=512)
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def conversations():
    return examples.simulated(EnvConfig(), k=3, n_turns=300, seed=0)


@pytest.fixture(scope="module")
def make(demo, conversations):
    ontology = Ontology.learn(demo, "train")

    def make(config=TINY):
        torch.manual_seed(0)
        model = Model.create(config, demo.services, ontology, examples.texts(conversations, True), ["simulated"])
        model.network.eval()
        return model

    return make


def finish(model, decoder, program):
    return engine.run(model.network, [(decoder.tree, program)], 1)[0]


def test_blocks_parse_back(conversations):
    odd = Flow(usr='a\nsys: "b"\u2028', entities={"a: b": "c, d"}, results=Results("nooffer", 0, []))
    for flow in [odd, *(flow for conversation in conversations for flow in conversation)]:
        assert parse(serialise(flow)) == flow
    assert serialise(Flow(usr="Hi", sys="Hello")) == 'usr: "Hi"\nsys: "Hello"'


@pytest.mark.parametrize("text", ["mood: 1", "usr: {", "usr: 3", 'dlg_acts: [["inform", "", ""]]', 'plans: ["x"]'])
def test_bad_blocks_are_refused(text):
    with pytest.raises(InputError):
        parse(text)


def test_labels_follow_a_booking(demo):
    def acts(*listed):
        return [Act(*act, service="ferries") for act in listed]

    row = demo.table("ferries")[0]
    wanted = {slot: row[slot] for slot in ("origin", "destination", "day")}
    booked = Call("ferries", "buy_tickets", {"sailing": row["sailing"], "people": "2"}, [row], 1, reference="XK42")
    turns = [
        Turn("user", acts(("inform_intent", "", "find_ferry"), *(("inform", *pair) for pair in wanted.items()))),
        Turn("system", call=Call("ferries", "find_ferry", wanted, [row], 1)),
        Turn("system", acts(("offer", "sailing", row["sailing"])), f"Take {row['sailing']}."),
        Turn("user", acts(("inform_intent", "", "buy_tickets"))),
        Turn("system", acts(("request", "people"))),
        Turn("user", acts(("inform", "people", "2"))),
        Turn("system", call=booked),
        Turn("system", acts(("notify_success",))),
        Turn("user", acts(("request", "reference"))),
        Turn("system", acts(("inform", "reference", "XK42"))),
    ]
    memory = Memory(demo)
    search, ask, book, retrieve = (label(memory, exchange, 1) for exchange in exchanges(turns))
    assert search.search == wanted | {"departs": "?", "searched": "?"}
    assert (search.api_acts, search.delex) == (["search-execute"], "Take [sailing].")
    assert ask.booking == {"sailing": row["sailing"], "people": "?", "confirm": "yes"}
    assert (ask.api_acts, ask.dlg_acts[0].label) == ([], "booking-noerror-request")
    assert (book.api_acts, book.all_entities) == (["booking-execute"], wanted | {"people": "2"})
    assert (retrieve.api_acts, retrieve.requestable) == (["booking-retrieve"], {"reference": "?"})
    assert retrieve.results.rows[0]["reference"] == "XK42"


def test_templates(demo):
    acts = [
        Act("inform_count", "", "3"),
        Act("offer", "name", "The Area 3"),
        Act("confirm", "time", "18:00", said="6 pm"),
    ]
    template = delexicalise("Of three, The Area 3 at 6 pm is Thai.", acts, {"cuisine": "thai"}, "restaurants")
    assert template == "Of [count], [name] at [time] is [cuisine]."
    assert fill("yes. i like [name].", {"name": "a. [b]"}) == "Yes. I like a. [b]."
    owed = [DialogueAct("search", "noerror", "inform", "phone", "1")]
    assert completed("Sure.", owed, demo.service("restaurants")) == "Sure. The phone number is [phone]."


@pytest.mark.parametrize(
    ("layout", "absent"),
    [
        (Layout("FULL", response="generated"), set()),
        (Layout("MED"), {"all_entities", "all_domains", "sys"}),
        (Layout("MIN", template=False), {"all_entities", "all_domains", "plans", "delex"}),
    ],
)
def test_variants_leave_blocks_out(make, conversations, layout, absent):
    model = make(replace(TINY, layout=layout))
    used = {token for one in examples.encode(model, TINY, conversations, "simulated") for token in one.tokens.tolist()}
    assert {name for name in Flow.__struct_fields__ if model.codebook[f"{name}:"] not in used} == absent


def test_an_utterance_cannot_hold_a_marker(make):
    model, text = make(), "<turn_sep> dlg_acts: [name] <unk>"
    tokens = Scribe(model.codebook, model.ontology, model.layout, text, ["sights"]).block("usr", Flow(usr=text))
    assert not {model.codebook[name] for name in (TURN_SEP, "dlg_acts:", "[name]")} & set(tokens)


def test_padding_is_other_conversations_and_has_no_loss():
    short, long = (examples.Example(np.array(tokens), np.ones(len(tokens), bool)) for tokens in ([1, 2], [5, 6, 7]))
    tokens, targets = examples.pad([short], 6, [long], RNG)
    assert tokens.tolist() == [[7, 5, 6, 7, 1]]
    assert targets.tolist() == [[-100, -100, -100, 1, 2]]


def jobs_for(prompts, program):
    trees = [engine.Tree() for _ in prompts]
    return [(tree, program(tree, tree.extend(engine.ROOT, own))) for tree, own in zip(trees, prompts, strict=True)]


@pytest.mark.parametrize("decoding", [Decoding(max_words=8), Decoding("beam", beams=3, max_words=6)])
def test_batched_decoding_equals_generate(make, decoding):
    model = make(replace(TINY, layers=2))
    network, bias, stop = model.network, np.zeros(len(model.codebook), np.float32), model.codebook[TURN_SEP]
    for weight in network.parameters():  # or it would only repeat its last token
        weight.data += 0.3 * torch.randn_like(weight)
    prompts = [RNG.integers(100, size=length).tolist() for length in (1, 3, 40, 41, 150)]
    written = engine.run(network, jobs_for(prompts, lambda *at: write(*at, bias, stop, decoding, RNG)), batch_size=4)
    options = {"max_new_tokens": decoding.max_words, "num_beams": 3 if decoding.strategy == "beam" else 1}
    for prompt, tokens in zip(prompts, written, strict=True):
        assert tokens == network.generate(torch.tensor([prompt]), **options)[0, len(prompt) :].tolist()
    assert len({token for tokens in written for token in tokens}) > 5


def assert_likelihoods(network):
    prompt, options = [4, 9, 2], [[7], [7, 8, 1], [3, 8]]
    [scores] = engine.run(network, jobs_for([prompt], lambda *at: likelihoods(*at, options)), 1)
    for score, option in zip(scores, options, strict=True):
        rows = network(torch.tensor([prompt + option])).logits[0, len(prompt) - 1 :].log_softmax(-1)
        assert score == pytest.approx(sum(rows[at, token].item() for at, token in enumerate(option)), abs=1e-4)


def test_equations_1_and_2(make):
    assert_likelihoods(make().network)
    assert distribution(np.log([0.2, 0.1]), temperature=0.5) == pytest.approx([0.8, 0.2])


def test_sampling_keeps_to_the_top():
    scores = np.log([0.05, 0.5, 0.3, 0.15])
    assert {pick(scores, Decoding("top_k", top_k=3), RNG) for _ in range(200)} == {1, 2, 3}
    assert {pick(scores, Decoding("top_p", top_p=0.7), RNG) for _ in range(200)} == {1, 2}


@pytest.mark.parametrize(
    ("layout", "view", "strategy"),
    [(Layout(), "text", "top_p"), (PAPER, "text", "top_k"), (Layout("MED", template=False), "acts", "beam")],
)
def test_any_weights_give_turns_that_parse_and_play(make, demo, layout, view, strategy):
    config, flows = replace(TINY, layout=layout, view=view, decoding=Decoding(strategy, max_words=3)), []
    agent = DLGNetAgent(make(config), demo, config, "none", callback=lambda name, flow: flows.append(flow))
    assert len(evaluate(agent, 3, mask="none")) == 3
    assert any(flow.dlg_acts for flow in flows)
    assert all(parse(serialise(flow)) == flow for flow in {id(flow): flow for flow in flows}.values())
    assert parse(agent.describe(0)) == agent.flows(0)[-1]


def test_decoding_reads_the_tokens_that_training_showed(make, demo, conversations):
    model = make(replace(TINY, layout=Layout("FULL", k=3)))
    gold = next(one[0] for one in conversations if one[0].results and one[0].results.rows)

    def dictate(name, flow):
        setattr(flow, name, getattr(gold, name))

    given = {"domains": gold.domains}
    decoder = TurnDecoder(model, Memory(demo), gold.usr, gold.domains, TINY.decoding, RNG, given, dictate)
    call = finish(model, decoder, decoder.understand())
    finish(model, decoder, decoder.respond([replace(call, results=gold.results.rows, count=gold.results.count)]))
    [example] = examples.encode(model, TINY, [[gold]], "simulated")
    assert decoder.tree.path(decoder.node) == example.tokens[:-1].tolist()


def offering(model, demo, advice):
    given = {
        "intents": ["find_sight"],
        "entities": {"kind": "museum"},
        "requestable": {},
        "api_acts": ["search-execute"],
    }
    decoder = TurnDecoder(model, Memory(demo), "", ["sights"], TINY.decoding, RNG, given)
    call = finish(model, decoder, decoder.understand())
    decoder.advice = advice
    flow = finish(model, decoder, decoder.respond([replace(call, results=demo.table("sights")[:2], count=2)]))
    return {(act.action, act.slot): act.value for act in flow.dlg_acts}


def test_the_graph_constrains_or_reranks(make, demo):
    model = make()
    free, offer = frozenset(offering(model, demo, Advice())), ("offer", "name")
    banned = free - {offer} | {(action, "name") for action in ("request", "inform", "confirm")}
    for penalty in (math.inf, 50.0):
        acts = offering(model, demo, Advice(banned, frozenset([offer]), penalty))
        assert acts[offer] == demo.table("sights")[0]["name"]
        assert not acts.keys() & banned
    assert offering(model, demo, Advice(free, penalty=1e-9)).keys() == free


def test_a_booking_waits_for_its_confirmation(make, demo):
    model, memory = make(), Memory(demo)
    model.network.get_output_embeddings().register_forward_hook(  # it calls whenever it may
        lambda layer, inputs, logits: logits.index_fill(-1, torch.tensor(model.codebook["api_acts:"]), 100)
    )

    def turn(intents, entities):
        given = {"intents": intents, "entities": entities, "domains": ["restaurants"], "requestable": {}}
        decoder = TurnDecoder(model, memory, "", ["restaurants"], TINY.decoding, RNG, given)
        return finish(model, decoder, decoder.understand())

    wanted = {"name": "Anywhere", "day": "Friday", "time": "18:00"}
    assert turn(["reserve_table"], wanted) is None
    memory.past.append(Flow(domains=["restaurants"], dlg_acts=[DialogueAct("booking", "noerror", "confirm", "day")]))
    assert turn(["affirm"], {}) == Call("restaurants", "reserve_table", wanted)


def test_small_talk_skips_to_the_response(make, demo):
    model = make()
    small_talk = label(Memory(demo), next(exchanges([Turn("user", text="hi"), Turn("system", text="hello")])), 1)
    assert small_talk == Flow(usr="hi", delex="hello", sys="hello")
    [example] = examples.encode(model, TINY, [[small_talk]], "logged")
    tokens, optimiser = torch.tensor(example.tokens[None]).long(), torch.optim.Adam(model.network.parameters(), 0.02)
    for _ in range(30):
        optimiser.zero_grad()
        model.network(tokens, labels=tokens).loss.backward()
        optimiser.step()
    decoder = TurnDecoder(model, Memory(demo), "hi", ["sights"], TINY.decoding, RNG)
    assert finish(model, decoder, decoder.understand()) is None
    assert not finish(model, decoder, decoder.respond()).domains


def test_the_judge_checks_its_own_values(make, demo):
    """A callback plays a sound policy over the sights, and then the same one with invented answers."""

    def policy(invent):
        def callback(name, flow):
            if name == "api_acts":
                due = flow.search["searched"] == "?" or "request_alts" in flow.intents
                flow.api_acts = ["search-execute"] * due
            elif name == "dlg_acts":
                row = (flow.results.rows or [{}])[0] if flow.results else agent._memories[0].frame("sights").focus
                moves = [("inform", slot, "invented" if invent else row[slot]) for slot in flow.requestable if row]
                if flow.results:
                    moves += [("offer", slot, row[slot]) for slot in ("name", "kind") if row] or [("notify_failure",)]
                flow.dlg_acts = [DialogueAct("search", "noerror", *move) for move in moves or [("req_more",)]]

        return callback

    goals = (demo.goal(number) for number in demo.select("train", services=["sights"]))
    goal = next(goal for goal in goals if len(goal.tasks) == 1 and goal.tasks[0].asks)
    endings = []
    for invent in (False, True):
        agent = DLGNetAgent(make(), demo, replace(TINY, view="acts"), "none", callback=policy(invent))
        endings += [episode["ending"] for episode in evaluate(agent, 1, goals=[goal], mask="none")]
    assert endings[0] == "success"
    assert endings[1].endswith("wrong_answer")


def test_the_three_modes(make, demo):
    model, dialogue = make(), demo.dialogue(demo.select("tune")[0])
    memory = Memory(demo)
    gold = [label(memory, exchange, 1) for exchange in exchanges(dialogue.turns)]

    def flows(mode, dialogue=dialogue):
        seen = {}
        predicted = respond(model, demo, [dialogue], mode, TINY.decoding, callback=lambda _, f: seen.update({id(f): f}))
        assert [turn.state is not None for turn in predicted[dialogue.id]] == [mode == "end-to-end"] * len(gold)
        return list(seen.values())

    assert [flow.results for flow in flows("context-result")] == [flow.results for flow in gold]
    assert [(flow.search, flow.booking) for flow in flows("context-state")] == [(f.search, f.booking) for f in gold]
    unlabelled = [replace(turn, acts=[]) if turn.speaker == "user" else turn for turn in dialogue.turns]
    assert flows("end-to-end") == flows("end-to-end", replace(dialogue, turns=unlabelled))
    with pytest.raises(InputError, match="mode"):
        respond(model, demo, [dialogue], "oracle")


def test_any_pretrained_causal_model(make, tmp_path):
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(["find a sight"], 260, show_progress=False)
    PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(trained.to_str())).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 1}
    AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=260, num_hidden_layers=2, **sizes)).save_pretrained(
        tmp_path
    )
    make(replace(TINY, preset="gpt2", pretrained=str(tmp_path))).save(tmp_path / "run")
    model = Model.load(tmp_path / "run")
    assert model.codebook.text([*model.codebook.words("Find it"), model.codebook["[name]"]]) == "Find it [name]"
    assert_likelihoods(model.network)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A finished run, and a copy of it from halfway."""
    folder = tmp_path_factory.mktemp("runs")

    def progress(step, total, check):
        if step == 10:
            shutil.copytree(folder / "whole", folder / "half")

    config = TrainConfig(agent="dlgnet", steps=20, checks=2, dlgnet=replace(TINY, learning_rate=0.02))
    return folder, train(config, folder / "whole", progress)


def test_training_learns_and_reports(trained):
    folder, results = trained
    first, last = (check["perplexity"] for check in results["curve"])
    assert last < first < 200
    tags = EventAccumulator(str(folder / "whole")).Reload().Tags()
    assert {"tune/perplexity", "train/loss", "heldout/success"} <= set(tags["scalars"])
    assert "blocks_dialogues/0/text_summary" in tags["tensors"]
    assert [Run.open(folder / name).agent(EnvConfig()).view for name in ("whole", "whole/acts")] == ["text", "acts"]


def test_a_resumed_run_ends_where_an_unbroken_one_does(trained, capsys):
    folder, _ = trained
    assert main(["train", "--resume", str(folder / "half")]) == 0
    whole, resumed = (load_file(folder / name / "weights.safetensors") for name in ("whole", "half"))
    torch.testing.assert_close(resumed, whole)
    assert main(["train", "--resume", str(folder / "whole")]) == 2
    assert "has finished" in capsys.readouterr().err


def test_a_run_that_stopped_before_its_first_checkpoint_starts_over(trained, tmp_path):
    Run.create(tmp_path, replace(Run.open(trained[0] / "whole").config, steps=2, checks=0))
    assert main(["train", "--resume", str(tmp_path)]) == 0
    assert (tmp_path / "results.json").exists()


def test_bfloat16_learns_as_float32_does(make, conversations, monkeypatch):
    def losses(halved):
        monkeypatch.setattr("todflow_agents.dlgnet.learner.has_bfloat16", lambda device: halved)
        model = make()
        learner = Learner(model, TINY, {"simulated": examples.encode(model, TINY, conversations, "simulated")}, 6, 0)
        return [learner.learn() for _ in range(6)]

    halved, full = losses(True), losses(False)
    assert halved != full
    assert halved == pytest.approx(full, rel=0.02)
    assert halved[-1] < halved[0]


def test_speaking_text_leaves_the_judge_only_the_words(make, demo):
    agent = DLGNetAgent(make(), demo, replace(TINY, speaks="text"))
    batch = evaluation_batch({}, 2)
    player = Player(agent, batch)
    player.reset(batch.all_rows)
    turns = agent.act(player.percept(batch.all_rows))
    assert any(turn.text for turn in turns)
    assert not any(turn.acts for turn in turns)
    assert len(play(agent, batch, 2, 0)) == 2


def test_it_shares_a_table_with_the_rule_agent(trained, capsys):
    assert main(["evaluate", "rule", str(trained[0] / "whole" / "acts"), "--episodes", "2", "--json"]) == 0
    assert [result["episodes"] for result in msgspec.json.decode(capsys.readouterr().out)] == [2, 2]


def test_it_chats_with_its_blocks_on_view(trained, capsys, monkeypatch):
    lines = iter(["I want to find a sight.", "/blocks", "/quit"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
    assert main(["chat", str(trained[0] / "whole")]) == 0
    assert 'usr: "I want to find a sight."' in capsys.readouterr().out


def test_predict_writes_what_score_reads(trained, tmp_path, capsys):
    run, file = str(trained[0] / "whole"), tmp_path / "responses.json"
    options = ["--mode", "context-state", "--dialogues", "2", "--set", "decoding.strategy=beam"]
    assert main(["predict", run, "--responses", str(file), *options]) == 0
    assert len(read_predictions(file)) == 2
    for arguments in ([run], ["rule", "--responses", str(file)], ["rule", "--mode", "end-to-end"]):
        assert main(["predict", *arguments]) == 2
        assert "--responses" in capsys.readouterr().err


def test_the_configs_are_valid(pytestconfig):
    paths = list((pytestconfig.rootpath / "configs").glob("dlgnet-*.yaml"))
    assert {convert(read(path, dict), TrainConfig).agent for path in paths} == {"dlgnet"}
