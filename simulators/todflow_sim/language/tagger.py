"""Reads free text with three classifiers: of the service, of the acts, and of the part each value plays."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from todflow_sim.dialogue import Act, Turn
from todflow_sim.language.context import Context
from todflow_sim.language.lexicon import Lexicon, Mention
from todflow_sim.language.linear import Classifier, Examples, Weights
from todflow_sim.language.text import Tokens, key, ngrams
from todflow_sim.language.wording import COPIED, Flags, Label, in_words, label
from todflow_sim.values import DONTCARE, normalise

ACT_MARGIN, ROLE_MARGIN, SWITCH_MARGIN = -0.1, -0.3, -0.1
FEW_VALUES = 12  # a user can imply a value of such a slot without naming it: "just me", "nothing fancy"

_SWITCH = Label("switch")
_ANSWERS = ("affirm", "negate", "affirm_intent", "negate_intent", "select", "thank_you")
"""When a user changes service, these acts are about the one they leave."""
_ORDER = (*_ANSWERS, "request_alts", "inform_intent")
_RIVALS = {"affirm": "answer", "negate": "answer", "affirm_intent": "answer", "negate_intent": "answer"}
_COMPLEMENT = re.compile(r"(?:\b(?:is|are|called|named|about|recommend|suggest)|'s|:) ([^,.?!;]+?)(?: and |[,.?!;]|$)")


class Model(Struct):
    services: Weights
    acts: Weights
    roles: Weights


class _Utterance:
    """An utterance as it looks to one service, with each value replaced by its kind."""

    def __init__(self, tokens: Tokens, context: Context, service: str, lexicon: Lexicon) -> None:
        self.tokens, self.context, self.service = tokens, context, service
        self.mentions = lexicon.mentions(tokens, context.rows)
        self.words, self.places, at = list[str](), list[int](), 0
        for mention in self.mentions:
            self.words += tokens.words[at : mention.start]
            self.places.append(len(self.words))
            self.words.append(f"<{min(mention.values) if mention.kind == 'text' else mention.kind}>")
            at = mention.end
        self.words += tokens.words[at:]
        self.moves = sorted({f"<{act.type}" for act in context.acts})
        self.asked = [act.slot for act in context.acts if act.type == "request" and act.slot in lexicon.kinds]

    def features(self) -> list[str]:
        state = "same" if self.service == self.context.service else "other" if self.context.service else "start"
        moves = f"{state}{''.join(self.moves)}"
        features = [*ngrams(self.words), *self.tokens.words, *self.moves, moves, f"={state}", f"@{self.service}"]
        features += (f"<{act.type} {act.slot}" for act in self.context.acts if act.slot)
        features += (f"{moves} {word}" for word in self.words)
        features += (f"?{slot} {word}" for slot in self.asked for word in self.words[:4])
        features += (f"~{word[:4]}" for word in self.words if len(word) > 4)
        return features

    def role_features(self, index: int) -> list[str]:
        mention, at = self.mentions[index], self.places[index] + 3
        padded, kind = ["^", "^", "^", *self.words, "$", "$", "$"], mention.kind
        before, after, own = (
            padded[at - 3 : at],
            padded[at + 1 : at + 4],
            self.tokens.words[mention.start : mention.end],
        )
        near = [f"L {before[2]}", f"R {after[0]}", f"L {before[1]} {before[2]}", f"R {after[0]} {after[1]}"]
        near += (f"l {before[0]}", f"l {before[1]}", f"r {after[1]}", f"r {after[2]}", *self.moves)
        near += (f"?{slot}" for slot in self.asked)
        near.append(f"#{sum(other.kind == kind for other in self.mentions[:index])}")
        features = [*near, *(f"{kind} {feature}" for feature in near), f"@{self.service} {kind}", padded[at]]
        features += (f"b {word}" for word in padded[max(3, at - 8) : at])
        features += (f"a {word}" for word in padded[at + 1 : at + 6])
        features += (
            f"v {' '.join(own)}",
            f"w {own[-1]}",
            "s " + re.sub(r"\d", "0", re.sub(r"[a-z]+", "a", "".join(own))),
        )
        if kind != "new":
            features += (f"k {slot}" for slot in mention.values)
            rows, acts = self.context.rows, self.context.acts
            features += (f"p {slot}" for slot, value in mention.values.items() if rows and rows[0].get(slot) == value)
            features += (f"e {act.type} {act.slot}" for act in acts if act.value == mention.values.get(act.slot))
        return features

    def find(self, act: Act, taken: Mapping[int, Label]) -> int | None:
        """The mention that gives a logged act's value."""
        value, said = normalise(act.value), key(act.said or act.value)
        free = [
            (index, one) for index, one in enumerate(self.mentions) if index not in taken and act.slot in one.values
        ]
        exact = (index for index, one in free if normalise(one.values[act.slot]) == value)
        loose = (index for index, one in free if f" {self.tokens.key(one.start, one.end)} " in f" {said} ")
        return next(exact, next(loose, None))


def _indifferent_to(utterance: _Utterance, slot: str) -> str:
    """A bare "don't care" is about the one slot that was asked for."""
    bare = len(utterance.words) <= 5 and set(in_words(slot).split()).isdisjoint(utterance.words)
    return utterance.asked[0] if bare and len(utterance.asked) == 1 else slot


def _service_features(tokens: Tokens, context: Context) -> list[str]:
    features = [*ngrams(tokens.words), f"@{context.service}", *(f"<{act.type}" for act in context.acts)]
    return features + [f"@{context.service} {word}" for word in tokens.words] + [f"~{w[:4]}" for w in tokens.words]


def train(
    turns: Iterable[tuple[Turn, Context]],
    lexicon: Callable[[str], Lexicon],
    flags: Mapping[str, Flags],
    pools: Mapping[str, Mapping[str, Sequence[str]]],
) -> Model:
    """`turns` are one speaker's."""
    services, acts, roles = Examples(), Examples(), Examples()
    for turn, context in turns:
        tokens, user = Tokens(turn.text), turn.speaker == "user"
        if not (service := turn.acts[-1].service if turn.acts else context.service or "".join(context.services)):
            continue
        if user and context.service:
            services.add("switch", _service_features(tokens, context), [_SWITCH] if service != context.service else [])
        if user and turn.acts and (service != context.service or any(act.type == "inform_intent" for act in turn.acts)):
            services.add("target", _service_features(tokens, Context()), [Label("service", "", service)])
        utterance, said = _Utterance(tokens, context, service, lexicon(service)), set[Label]()
        parts: dict[int, Label] = {}
        for act in turn.acts:
            one = label(act, flags[act.service])
            if act.type == "refer" or (act.service != service and (act.slot or act.value)):
                continue
            if one.value == COPIED and (index := utterance.find(act, parts)) is not None:
                parts[index] = one
            elif one.value == COPIED and user and act.value in pools[service][act.slot][:FEW_VALUES]:
                said |= {one._replace(value=act.value)} if len(pools[service][act.slot]) <= FEW_VALUES else set()
            said.add(one)
        acts.add(service, utterance.features(), said)
        for index in range(len(utterance.mentions)):
            roles.add(service, utterance.role_features(index), [parts[index]] if index in parts else [])
    return Model(services.fit(0.1), acts.fit(0.1), roles.fit(0.1))


class Tagger:
    def __init__(self, model: Model, speaker: str, services: Sequence[str], lexicon: Callable[[str], Lexicon]) -> None:
        self.speaker, self.names, self.lexicon = speaker, services, lexicon
        self.services, self.acts, self.roles = map(Classifier, (model.services, model.acts, model.roles))

    def read(self, texts: Sequence[Tokens], contexts: Sequence[Context]) -> list[list[Act]]:
        services = self._services(texts, contexts)
        utterances = [
            _Utterance(tokens, context, service, self.lexicon(service))
            for tokens, context, service in zip(texts, contexts, services, strict=True)
        ]
        mentions = [(one, index) for one in utterances for index in range(len(one.mentions))]
        features = [one.role_features(index) for one, index in mentions]
        roles = iter(self.roles.scores([one.service for one, _ in mentions], features))
        scores = self.acts.scores(services, [one.features() for one in utterances])
        return [
            self._decide(one, own, [next(roles) for _ in one.mentions])
            for one, own in zip(utterances, scores, strict=True)
        ]

    def _services(self, texts: Sequence[Tokens], contexts: Sequence[Context]) -> list[str]:
        if self.speaker == "system":  # only a user changes the service
            return [context.service or (context.services or self.names)[0] for context in contexts]
        switches = self.services.scores(["switch"] * len(texts), list(map(_service_features, texts, contexts)))
        targets = self.services.scores(["target"] * len(texts), [_service_features(one, Context()) for one in texts])
        chosen = []
        for context, switch, target in zip(contexts, switches, targets, strict=True):
            margins = {one.value: margin for one, margin in target.items()}
            best = max(context.services or self.names, key=lambda name: margins.get(name, -1.0))
            lead = margins.get(best, -1.0) - max(margins.get(context.service, -1.0), -1.0)
            stays = context.service and switch.get(_SWITCH, -1.0) + 0.4 * (min(lead, 2) - 1) < SWITCH_MARGIN
            chosen.append(context.service if stays else best)
        return chosen

    def _decide(self, utterance: _Utterance, scores: dict[Label, float], roles: list[dict[Label, float]]) -> list[Act]:
        found = dict(self._values(utterance.mentions, scores, roles))
        given = {one.slot for one in found if one.slot}
        settled: set[str] = set()
        for one in sorted((one for one in scores if scores[one] > ACT_MARGIN), key=lambda one: -scores[one]):
            rivalry = _RIVALS.get(one.type, one.type)
            if one.value == COPIED:
                if one.slot not in given and (value := self._unlisted(utterance, one, scores, found.values())):
                    found[one] = value
                    given.add(one.slot)
            elif one.slot and one.value:
                slot = _indifferent_to(utterance, one.slot) if one.value == DONTCARE else one.slot
                if slot not in given:
                    found[one._replace(slot=slot)] = one.value
                    given.add(slot)
            elif one.type == "request" or (not one.slot and rivalry not in settled):
                found[one] = one.value
                settled.add(rivalry)
        found |= self._answers(utterance, found)
        if (
            not found
            and utterance.context.acts
            and (bare := [one for one in scores if one.value != COPIED and scores[one] > -0.6])
        ):
            best = max(bare, key=scores.__getitem__)
            found[best] = best.value
        left = utterance.context.service or utterance.service
        order = sorted(found, key=lambda one: _ORDER.index(one.type) if one.type in _ORDER else len(_ORDER))
        return [
            Act(one.type, one.slot, found[one], left if one.type in _ANSWERS and not one.slot else utterance.service)
            for one in sorted(order, key=lambda one: one.type not in _ANSWERS or bool(one.slot))
        ]

    def _values(
        self, mentions: Sequence[Mention], scores: dict[Label, float], roles: list[dict[Label, float]]
    ) -> Iterator[tuple[Label, str]]:
        """Pairs mentions with acts, the surest first. A slot takes one value, and a mention fills one slot."""
        pairs = [
            (margin + 0.5 * max(scores.get(one, -1.0), -1.0), index, one)
            for index, own in enumerate(roles)
            for one, margin in own.items()
            if one.slot in mentions[index].values
        ]
        chosen: dict[int, Label] = {}
        for margin, index, one in sorted(pairs, reverse=True):
            if margin > ROLE_MARGIN and index not in chosen and all(one.slot != it.slot for it in chosen.values()):
                chosen[index] = one
        kinds = [one.type for one in chosen.values()]
        if kinds.count("confirm") > kinds.count("offer"):  # a message that reads values back offers none
            chosen = {at: one._replace(type="confirm") if one.type == "offer" else one for at, one in chosen.items()}
        return ((one, mentions[index].values[one.slot]) for index, one in sorted(chosen.items()))

    def _answers(self, utterance: _Utterance, found: dict[Label, str]) -> dict[Label, str]:
        """Takes an unknown value that nothing else has claimed as the answer to an open question."""
        tokens, lexicon = utterance.tokens, self.lexicon(utterance.service)
        answered = {one.slot for one in found}
        slots = [slot for slot in utterance.asked if slot not in answered and lexicon.kinds[slot] != "flag"]
        new = [tokens.said(one.start, one.end) for one in utterance.mentions if one.kind == "new"]
        if self.speaker == "user":
            short = not found and not utterance.mentions and 0 < len(tokens.words) <= 4 and len(slots) == 1
            new = [lexicon.nearest(key(tokens.text), slots[0])] if short else []
        unused = (value for value in new if value and value not in found.values())
        return {Label("inform", slot, COPIED): value for slot, value in zip(slots, unused, strict=False)}

    def _unlisted(self, utterance: _Utterance, one: Label, scores: dict[Label, float], used: Iterable[str]) -> str:
        """The value of an act that is clearly there, though no mention was taken for it."""
        if scores[one] < 0.2:
            return ""
        taken = set(map(normalise, used))
        free = [it for it in utterance.mentions if not any(normalise(value) in taken for value in it.values.values())]
        if fitting := [it.values[one.slot] for it in free if one.slot in it.values]:
            return fitting[0]
        if self.speaker == "user":
            implied = {it: margin for it, margin in scores.items() if it[:2] == one[:2] and it != one and margin > -0.8}
            return max(implied, key=implied.__getitem__).value if implied else ""
        if self.lexicon(utterance.service).kinds.get(one.slot) == "flag":
            return ""
        said = [utterance.tokens.said(it.start, it.end) for it in free] + _COMPLEMENT.findall(utterance.tokens.text)
        return next((value for value in said if not any(part in normalise(value) for part in taken)), "")
