import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from todflow_agents import evaluate
from todflow_agents.labelling import PromptedLabeller
from todflow_agents.language_models import Completer, Prompt
from todflow_agents.llm import PromptedAgent, read_acts, system_phrases, write_acts, write_steps
from todflow_agents.options import LLMConfig
from todflow_sim.errors import InputError
from todflow_sim.language import Context
from todflow_sim.loading import load_corpus

QUESTION = Prompt("what next", ("request area", "request food", "goodbye"))


@pytest.fixture(scope="module")
def bistro():
    return load_corpus("multiwoz", Path(__file__).parents[1] / "fixtures" / "bistro")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body | {"key": self.headers["Authorization"]})
        status = server.statuses.pop(0) if server.statuses else 200
        if status is None:
            server.released.wait()
            return
        message = {"role": "assistant", "content": server.sampled if body["temperature"] else server.greedy}
        reply = server.raw or json.dumps({"choices": [{"message": message}] * min(body["n"], server.most)}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-secret")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        vars(made).update(requests=[], statuses=[], greedy="goodbye", sampled="req more", most=99, raw=None)
        made.released, url = threading.Event(), f"http://127.0.0.1:{made.server_port}/v1"
        made.config = lambda **more: LLMConfig(**{"model": "toy", "endpoint": url, "cache": False} | more)
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.released.set()
        made.shutdown()


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("request price range, req more", "request price range, req more"),
        ("Output: REQUEST(price_range); Goodbye.", "request price range, goodbye"),
        ("ofer name, offer name, sing a song", "offer name"),
        ("\ngoodbye\n\nInput: user thank you\nOutput: welcome", "goodbye"),
        ("", "nothing"),
    ],
)
def test_answers_snap_to_the_services_acts(bistro, answer, expected):
    assert write_acts(read_acts(answer, system_phrases(bistro.service("restaurant")))) == expected


def test_a_deduced_booking_is_hidden_from_the_examples_for_prediction(bistro):
    turns = bistro.dialogue(bistro.select("test")[0]).turns
    assert [acts for _, acts in write_steps(turns)][:3] == ["search", "offer name", "book"]
    steps = write_steps(turns, annotated=True)
    assert [acts for _, acts in steps] == ["offer name", "inform ref, notify success", "goodbye", ""]
    assert "database found one" in steps[0][0] and "database" not in steps[1][0]


def test_a_prompt_keeps_to_its_length_and_ends_on_the_latest_turn(demo):
    dialogue = max(map(demo.dialogue, demo.select("heldout")[:20]), key=lambda one: len(one.turns))
    history, service = dialogue.turns[:-1], demo.service(dialogue.goal.services[-1])
    short, long = (
        PromptedAgent(demo, config=LLMConfig(prompt_words=n)).prompt(history, service).text for n in (80, 900)
    )
    assert 60 < len(short.split()) < 90 < len(long.split()) < 910
    assert short.endswith(f"Input: user {write_acts(history[-1].acts, by_user=True)}\nOutput:")


def test_an_endpoint_gives_its_greedy_answer_and_then_samples(server):
    server.most = 2  # fewer than are asked for
    assert Completer(server.config())([QUESTION, QUESTION], 4) == [["goodbye", *["req more"] * 3]] * 2
    assert [(sent["temperature"], sent["n"]) for sent in server.requests] == [(0, 1), (1, 3), (1, 1)]
    assert {(sent["key"], sent["model"]) for sent in server.requests} == {("Bearer not-a-secret", "toy")}


def test_answers_are_cached_by_model_and_without_the_key(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TODFLOW_CACHE", str(tmp_path))
    for model in ("toy", "toy", "other"):
        assert Completer(server.config(cache=True, model=model))([QUESTION]) == [["goodbye"]]
    assert [sent["model"] for sent in server.requests] == ["toy", "other"]
    assert [json.loads(file.read_text()) for file in tmp_path.rglob("*.json")] == [["goodbye"]] * 2


def test_failures_are_retried_and_then_reported(server):
    server.statuses = [500, 429]
    assert Completer(server.config())([QUESTION]) == [["goodbye"]]
    for statuses, message in (([401], "401"), ([None], "timed out")):
        server.statuses = statuses
        with pytest.raises(InputError, match=message):
            Completer(server.config(retries=0, timeout=0.5))([QUESTION])
    for server.raw in (b"{}", b"<html>"):
        with pytest.raises(InputError, match=r"127\.0\.0\.1"):
            Completer(server.config())([QUESTION])


def test_it_plays_in_simulation(server, demo):
    server.greedy = "req more"
    episodes = evaluate(PromptedAgent(demo, config=server.config()), 2, mask="none", record=True)
    assert all("system: req_more" in episode["transcript"] for episode in episodes)


def test_it_labels_responses(server, bistro):
    server.greedy = "offer name"
    [acts] = PromptedLabeller(bistro, config=server.config())(["try [value_name] ."], [Context("restaurant")])
    assert [(act.type, act.slot) for act in acts] == [("offer", "name")]
    prompt = server.requests[0]["messages"][0]["content"]
    assert "Input: Goodbye .\nOutput: goodbye" in prompt and prompt.endswith("Input: try copper ladle .\nOutput:")


@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_a_local_model_answers_only_with_the_phrases(family, tmp_path):
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["<pad>", "</s>", "<unk>", ",", "a", "what", "next", "request", "area", "food", "goodbye", "sing"]
    core = Tokenizer(models.WordLevel({word: id_ for id_, word in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    pad = {"pad_token": "<pad>"} if family == "t5" else {}
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>", **pad).save_pretrained(tmp_path)
    if family == "t5":
        config = transformers.T5Config(vocab_size=len(words), d_model=8, d_ff=8, num_layers=1, decoder_start_token_id=0)
        transformers.T5ForConditionalGeneration(config).save_pretrained(tmp_path)
    else:
        config = transformers.GPT2Config(vocab_size=len(words), n_embd=8, n_layer=1, n_head=1, n_positions=32)
        transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)

    complete = Completer(LLMConfig(model=str(tmp_path), cache=False))
    too_long = QUESTION._replace(text="what " * 100)
    for k in (1, 4):
        for answers in complete([QUESTION, too_long], k):
            assert len(set(answers)) == k
            assert all(
                phrase in QUESTION.phrases for answer in answers for phrase in answer.replace(" ,", ",").split(", ")
            )


def test_bad_settings_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="must be a URL"):
        Completer(LLMConfig(model="toy", endpoint=""))
    with pytest.raises(InputError, match=r"needs llm\.model"):
        Completer(LLMConfig(endpoint="http://127.0.0.1/v1"))
    with pytest.raises(InputError, match=r"cannot load the language model|todflow-env\[llm\]"):
        Completer(LLMConfig(model=str(tmp_path)))([QUESTION])
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"todflow-env\[llm\]"):
        Completer(LLMConfig(model=str(tmp_path)))([QUESTION])
