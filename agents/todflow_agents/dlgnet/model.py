"""The language model, with all that it needs to read and write blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError
from safetensors.torch import load_model, save_model
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GPT2Config, PreTrainedModel

from todflow_agents.dlgnet.codebook import Codebook, keywords, train_tokenizer
from todflow_agents.dlgnet.config import DLGNetConfig, Layout, Source
from todflow_agents.dlgnet.ontology import Ontology
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError
from todflow_sim.language.wording import in_words
from todflow_sim.schema import Service
from todflow_sim.storage import atomic, read_bytes

HEAD_SIZE = 32
# A model's config can name code to fetch, for the whole model or for its attention.
_NO_CODE: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": "sdpa"}


class _Description(msgspec.Struct):
    network: dict[str, Any]
    tokenizer: str
    keywords: list[str]
    ontology: Ontology
    layout: Layout
    sources: list[Source]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


@dataclass
class Model:
    network: PreTrainedModel
    codebook: Codebook
    ontology: Ontology
    layout: Layout
    sources: list[Source]
    """Whose turns it is trained on."""

    @classmethod
    def create(
        cls,
        config: DLGNetConfig,
        services: Sequence[Service],
        ontology: Ontology,
        texts: Iterable[str],
        sources: list[Source],
    ) -> "Model":
        if config.preset == "small":
            codebook = Codebook(train_tokenizer(texts, config.words), keywords(services, ontology))
            network = _small(config, len(codebook))
        else:
            network, codebook = _pretrained(config.pretrained, keywords(services, ontology))
        if config.layout.max_length > (limit := network.config.max_position_embeddings):
            raise InputError(f"max_length is {config.layout.max_length}, but {config.pretrained} takes {limit} tokens")
        return cls(network.to(best_device()), codebook, ontology, config.layout, sources)

    @classmethod
    def load(cls, folder: Path) -> "Model":
        try:
            stored = msgspec.json.decode(read_bytes(folder / "model.json"), type=_Description)
            network = AutoModelForCausalLM.from_config(AutoConfig.for_model(**stored.network), **_NO_CODE)
            load_model(network, folder / "weights.safetensors")
        except (msgspec.DecodeError, SafetensorError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"cannot load the model in {folder}: {error}") from None
        codebook = Codebook(Tokenizer.from_str(stored.tokenizer), stored.keywords)
        return cls(network.to(best_device()).eval(), codebook, stored.ontology, stored.layout, stored.sources)

    def check(self, corpus: Corpus) -> None:
        for service in corpus.services:
            lexicon = self.ontology.lexicons.get(service.name)
            if lexicon is None or lexicon.kinds.keys() != set(service.slot_names):
                raise InputError(f"this model was trained on another schema, which lacks {service.name} as it is here")

    def save(self, folder: Path) -> None:
        book, network = self.codebook, self.network.config.to_diff_dict()
        description = _Description(
            network, book.tokenizer.to_str(), book.keywords, self.ontology, self.layout, self.sources
        )
        with atomic(folder / "model.json") as scratch:
            scratch.write_bytes(msgspec.json.encode(description))
        with atomic(folder / "weights.safetensors") as scratch:
            save_model(self.network, str(scratch))


def _small(config: DLGNetConfig, n_tokens: int) -> PreTrainedModel:
    """GPT-2 with ReLU, a narrow feed-forward layer and no dropout, all of which save time on a CPU."""
    width, length = config.width, config.layout.max_length
    sizes: dict[str, Any] = {
        "n_embd": width,
        "n_layer": config.layers,
        "n_head": width // HEAD_SIZE,
        "n_inner": 2 * width,
    }
    others: dict[str, Any] = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    others |= {"activation_function": "relu", "initializer_range": 0.04, "bos_token_id": None, "eos_token_id": None}
    network = AutoModelForCausalLM.from_config(GPT2Config(vocab_size=n_tokens, n_positions=length, **sizes, **others))
    # Positions that start as sinusoids let a head attend to the previous token from the first steps.
    angles = torch.arange(length)[:, None] * torch.logspace(0, -2.5, width // 2) * 1.5
    network.base_model.wpe.weight.data = 0.05 * torch.cat([angles.sin(), angles.cos()], dim=1)
    return network


def _pretrained(name: str, names: list[str]) -> tuple[PreTrainedModel, Codebook]:
    try:
        tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_safetensors=True, **_NO_CODE)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the pretrained model {name!r}: {error}") from None
    codebook = Codebook(tokenizer.backend_tokenizer, names)
    network.resize_token_embeddings(len(codebook), mean_resizing=False)
    # A keyword starts as the mean of the words in its name.
    for layer in (network.get_input_embeddings(), network.get_output_embeddings()):
        weights = layer.get_parameter("weight").data
        for keyword, token in codebook.ids.items():
            weights[token] = weights[list(codebook.words(in_words(keyword)))].mean(0)
    return network, codebook
