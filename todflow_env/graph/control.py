"""Adds a person's rules to a graph, and reports those that contradict each other."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from pathlib import Path

import msgspec

from todflow_env.graph.logic import Dnf, both, consistent, example, negation
from todflow_env.graph.model import SERVICE, SLOT, FlowGraph, Rule, Term, parse_clause, write_clause
from todflow_env.graph.sentences import Sentence, read_sentence
from todflow_sim.corpus import Corpus
from todflow_sim.errors import InputError
from todflow_sim.storage import read_text

Rules = str | Path | Sequence[str | Path]
"""A sentence, a file of them, or a list of either."""

MAX_SENTENCES = 500
MAX_WORDS = 200  # in a sentence

_PATH = re.compile(r"\S*[./]\S+")


def with_rules(graph: FlowGraph, rules: Rules, corpus: Corpus) -> FlowGraph:
    """A copy of the graph with the rules added. One that it already holds is not added again."""
    combined, lines = list(graph.rules), list(islice(_lines(rules), MAX_SENTENCES + 1))
    if len(lines) > MAX_SENTENCES:
        raise InputError(f"{lines[-1][0]}there are more than {MAX_SENTENCES} rules")
    for place, text in lines:
        if text.count(" ") >= MAX_WORDS:
            raise InputError(f"{place}the rule that starts {text[:40]!r} has more than {MAX_WORDS} words")
        if any(rule.source == text for rule in combined):
            continue
        try:
            for sentence in read_sentence(text, corpus):
                if sentence.mood == "free":
                    combined = [_unforced(rule, sentence) for rule in combined]
                combined += sentence.rules()
        except InputError as error:
            raise InputError(f"{place}in the rule {text!r}: {error}") from None
    if len(combined) > len(graph.rules):
        _check(combined, corpus)
    return msgspec.structs.replace(graph, rules=combined)


def _lines(rules: Rules) -> Iterator[tuple[str, str]]:
    """Each sentence, after its place in a file if it has one."""
    for entry in [rules] if isinstance(rules, str | Path) else rules:
        name = os.path.expanduser(entry)  # noqa: PTH111 (pathlib raises on a sentence too long to be a path)
        is_file = isinstance(entry, Path) or bool(_PATH.fullmatch(name)) or os.path.isfile(name)  # noqa: PTH113
        for number, line in enumerate((read_text(Path(name)) if is_file else str(entry)).splitlines(), 1):
            for sentence in line.partition("#")[0].split(";"):
                if text := " ".join(sentence.split()).rstrip(". "):
                    yield f"{entry}, line {number}: " * is_file, text


def _scope(service: str, slot: str) -> list[Term]:
    return [Term(kind, name) for kind, name in ((SERVICE, service), (SLOT, slot)) if name]


def _unforced(rule: Rule, sentence: Sentence) -> Rule:
    """A rule whose Shd no longer holds where the sentence does."""
    if (rule.speaker, rule.act) != ("system", sentence.act):
        return rule
    should, own = [parse_clause(clause) for clause in rule.should], _scope(rule.service, rule.slot)
    for service in sentence.services:
        for freed in both([_scope(service, sentence.slot)], sentence.condition):
            should = [
                narrowed
                for clause in should
                for narrowed in (both([clause], negation([freed])) if consistent(own + clause + freed) else [clause])
                if consistent(own + narrowed)
            ]
    return msgspec.structs.replace(rule, should=[write_clause(clause) for clause in should])


def _check(rules: list[Rule], corpus: Corpus) -> None:
    """Written rules override learned ones, so only two written ones can be in conflict."""
    written: dict[tuple[str, str], list[Rule]] = {}
    for rule in rules:
        if rule.speaker == "system" and (rule.source or rule.never):
            written.setdefault(
                (rule.act, rule.source or f"never {rule.act} when {' or '.join(rule.never)}"), []
            ).append(rule)
    for ((act, first), ours), ((other_act, second), theirs) in permutations(written.items(), 2):
        if act == other_act and (conflict := _conflict(ours, theirs, corpus)):
            raise InputError(f"the rules {first!r} and {second!r} contradict each other: {conflict}")


def _conflict(ours: list[Rule], theirs: list[Rule], corpus: Corpus) -> str:
    """How the second rule's prohibition defeats the first rule, if it does."""

    def dnf(rules: list[Rule], kind: str) -> Dnf:
        return [
            _scope(rule.service, rule.slot) + parse_clause(clause) for rule in rules for clause in getattr(rule, kind)
        ]

    act, forbidden = ours[0].act, dnf(theirs, "never")
    for clause in (list(dict.fromkeys(one + other)) for one in dnf(ours, "should") for other in forbidden):
        if consistent(clause):
            where = f" when {write_clause(clause)}. Narrow one with `unless`" if clause else ""
            return f"{act} is both forced and forbidden{where}"

    def spelled(clauses: Dnf) -> Dnf:
        return [[Term(SERVICE, service.name), *clause] for service in corpus.services for clause in clauses]

    if (allowed := dnf(ours, "can")) and example(spelled(allowed), forbidden) is None:
        return f"the second forbids {act} wherever the first allows it"
    for service in corpus.services:
        here = [[Term(SERVICE, service.name), *_scope("", ours[0].slot or theirs[0].slot)]]
        alone = (example(here, dnf(rules, "never")) is not None for rules in (ours, theirs))
        if all(alone) and example(here, dnf(ours, "never") + forbidden) is None:
            return f"together they leave no case for {act} in {service.name}"
    return ""
