"""Language models that complete prompts: one run here through transformers, or one behind an OpenAI-compatible URL."""

import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from todflow_agents.options import LLMConfig
from todflow_sim.errors import InputError
from todflow_sim.storage import cache_root, digest, read, write_json

DEFAULT_MODEL = "google/flan-t5-base"
DECODING_VERSION = 1  # answers cost too much to be dropped at every edit of this file


class Prompt(NamedTuple):
    text: str
    phrases: tuple[str, ...]
    """The answer should be some of these, with commas between."""


def _optional(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"a language model needs {module}, from the extra `llm`: pip install 'todflow-env[llm]'"
        ) from None


class LocalModel:
    """Answers by beam search, held to the prompt's phrases: left free, a small model only echoes its input."""

    prompt_words = 120

    def __init__(self, config: LLMConfig) -> None:
        self.config, folder = config, Path(config.model or DEFAULT_MODEL).expanduser()
        self.name = str(folder.resolve()) if folder.is_dir() else config.model or DEFAULT_MODEL
        # A folder may be trained further in place.
        self.identity = [self.name, *sorted(f"{file.name} {file.stat().st_mtime_ns}" for file in folder.glob("*"))]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """Loaded only when a prompt is not in the cache."""
        library = _optional("transformers")
        try:
            encodes = library.AutoConfig.from_pretrained(self.name, trust_remote_code=False).is_encoder_decoder
            kind = library.AutoModelForSeq2SeqLM if encodes else library.AutoModelForCausalLM
            model = kind.from_pretrained(self.name, use_safetensors=True, trust_remote_code=False)
            tokenizer = library.AutoTokenizer.from_pretrained(
                self.name, padding_side="right" if encodes else "left", truncation_side="left", trust_remote_code=False
            )
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
            return model.to(self.config.device), tokenizer
        except (OSError, ValueError, RuntimeError, AssertionError) as error:  # torch asserts that CUDA is there
            raise InputError(f"cannot load the language model {self.name!r}: {error}") from None

    def answers(self, prompts: Sequence[Prompt], k: int) -> Iterator[list[str]]:
        model, tokenizer = self._loaded
        encodes, chats = model.config.is_encoder_decoder, bool(tokenizer.chat_template)
        # T5's positions are relative, so it has no limit.
        positions = getattr(model.config, "max_position_embeddings", None)
        limit = positions and positions - (0 if encodes else self.config.answer_tokens)
        for start in range(0, len(prompts), self.config.batch_size):
            own = prompts[start : start + self.config.batch_size]
            batch = [prompt.text for prompt in own]
            if chats:
                batch = tokenizer.apply_chat_template(
                    list(map(_chat, batch)), tokenize=False, add_generation_prompt=True
                )
            inputs = tokenizer(
                batch,
                padding=True,
                truncation=bool(limit),
                max_length=limit,
                add_special_tokens=not chats,
                return_token_type_ids=False,
                return_tensors="pt",
                verbose=False,
            ).to(model.device)
            first = 1 if encodes else inputs.input_ids.shape[1]
            tokens = model.generate(
                **inputs,
                do_sample=False,
                num_beams=k,
                num_return_sequences=k,
                **({"length_penalty": 0.0} if k > 1 else {}),  # so that beams are ranked by likelihood
                max_new_tokens=self.config.answer_tokens,
                pad_token_id=tokenizer.pad_token_id,
                eos_token_id=tokenizer.eos_token_id,
                prefix_allowed_tokens_fn=_grammar(tokenizer, own, first),
            )
            texts = tokenizer.batch_decode(tokens[:, first:], skip_special_tokens=True)
            yield from (texts[at : at + k] for at in range(0, len(texts), k))


def _grammar(tokenizer: Any, prompts: Sequence[Prompt], first: int) -> Callable[[int, Any], list[int]]:
    """The tokens that may come next in a list of distinct phrases, which starts at position `first`."""
    end, comma = tokenizer.eos_token_id, tokenizer.encode("a,", add_special_tokens=False)[-1]
    spellings = [
        [tuple(tokenizer.encode(f" {phrase}", add_special_tokens=False)) for phrase in prompt.phrases]
        for prompt in prompts
    ]

    def allowed(prompt: int, tokens: Any) -> list[int]:
        said: list[tuple[int, ...]] = [()]
        for token in tokens[first:].tolist():
            said = [*said, ()] if token == comma else [*said[:-1], (*said[-1], token)]
        begun = said.pop()
        fitting = [one for one in spellings[prompt] if one[: len(begun)] == begun and one not in said]
        following = [one[len(begun)] for one in fitting if one != begun]
        if begun in fitting:
            following += [comma, end] if len(said) + 1 < len(spellings[prompt]) else [end]
        return following or [end]  # a beam that has ended still asks

    return allowed


class Endpoint:
    """Answers first at temperature 0, and then by sampling at temperature 1."""

    prompt_words = 2000

    def __init__(self, config: LLMConfig) -> None:
        assert config.endpoint is not None
        if urlsplit(config.endpoint).scheme not in ("http", "https"):
            raise InputError(f"llm.endpoint must be a URL such as http://localhost:8000/v1, not {config.endpoint!r}")
        if not config.model:
            raise InputError("llm.endpoint needs llm.model, the name that the server knows its model by")
        self.config, self.identity, self.library = config, [config.endpoint, config.model], _optional("openai")
        self.client = self.library.OpenAI(
            base_url=config.endpoint,
            api_key=os.environ.get(config.key_variable) or "none",  # the client wants one, though a server may not
            timeout=config.timeout,
            max_retries=config.retries,
        )

    def answers(self, prompts: Sequence[Prompt], k: int) -> Iterator[list[str]]:
        with ThreadPoolExecutor(self.config.batch_size) as pool:
            yield from pool.map(lambda prompt: self._sample(prompt.text, k), prompts)

    def _sample(self, prompt: str, k: int) -> list[str]:
        texts = self._request(prompt, 1, 0.0)[:1]
        while len(texts) < k:  # some servers give one choice whatever `n` is
            texts += self._request(prompt, k - len(texts), 1.0)
        return texts[:k]

    def _request(self, prompt: str, n: int, temperature: float) -> list[str]:
        config = self.config
        try:
            reply = self.client.chat.completions.create(
                model=config.model,
                messages=_chat(prompt),
                n=n,
                temperature=temperature,
                max_tokens=config.answer_tokens,
            )
        except (self.library.OpenAIError, ValueError) as error:
            raise InputError(f"the language model at {config.endpoint} failed: {error}") from None
        if not getattr(reply, "choices", None):
            raise InputError(f"{config.endpoint} did not answer with a chat completion")
        return [(choice.message and choice.message.content) or "" for choice in reply.choices]


def _chat(prompt: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": prompt}]


class Completer:
    """Asks the config's model about each distinct prompt once, and keeps the answers in the cache."""

    def __init__(self, config: LLMConfig) -> None:
        self.config, self.model = config, LocalModel(config) if config.endpoint is None else Endpoint(config)
        self.prompt_words = config.prompt_words or self.model.prompt_words

    def __call__(self, prompts: Sequence[Prompt], k: int = 1) -> list[list[str]]:
        """`k` answers to each prompt, best first."""
        folder = (
            cache_root()
            / "answers"
            / digest([msgspec.json.encode([DECODING_VERSION, self.model.identity, self.config.answer_tokens])])
        )
        paths = {prompt: folder / f"{digest([msgspec.json.encode([prompt, k])])}.json" for prompt in prompts}
        found = {prompt: read(path, list[str]) for prompt, path in paths.items() if self.config.cache and path.exists()}
        # Prompts of a like length need little padding.
        if missing := sorted(paths.keys() - found.keys(), key=lambda prompt: (len(prompt.text), prompt)):
            for prompt, answers in zip(missing, self.model.answers(missing, k), strict=True):
                found[prompt] = answers
                if self.config.cache:
                    write_json(paths[prompt], answers)
        return [found[prompt] for prompt in prompts]
