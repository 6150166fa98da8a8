"""One linear classifier for each label, over features that are strings."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct
from scipy.sparse import csc_array, csr_array

from todflow_sim.engine.records import Array
from todflow_sim.language.wording import Label

SMALLEST_WEIGHT = 0.005


class Weights(Struct):
    """A sparse matrix with a row for each feature and a column for each label."""

    features: list[str]
    labels: list[Label]
    scopes: dict[str, list[int]]
    """The labels that are possible in each scope."""
    data: bytes
    indices: bytes
    indptr: bytes


class Examples:
    """Each has a scope, such as a service. A label is learned from the scopes in which it occurs, and no others."""

    def __init__(self) -> None:
        self.features: list[list[str]] = []
        self.rows: dict[str, list[int]] = defaultdict(list)
        self.positives: dict[Label, list[int]] = defaultdict(list)
        self.scopes: dict[Label, set[str]] = defaultdict(set)

    def add(self, scope: str, features: list[str], labels: Collection[Label]) -> None:
        for label in labels:
            self.positives[label].append(len(self.features))
            self.scopes[label].add(scope)
        self.rows[scope].append(len(self.features))
        self.features.append(features)

    def fit(self, c: float) -> Weights:
        # Importing scikit-learn takes a second, which reading with stored weights need not pay.
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        counts = Counter(chain.from_iterable(self.features))
        features = ["", *(feature for feature, count in counts.items() if count > 1)]
        matrix = _matrix(self.features, {feature: index for index, feature in enumerate(features)}).astype(np.float64)
        groups: dict[tuple[str, ...], list[Label]] = defaultdict(list)
        for label in sorted(self.positives):
            groups[tuple(sorted(self.scopes[label]))].append(label)
        labels: list[Label] = []
        scopes: dict[str, list[int]] = defaultdict(list)
        data, indices = [np.zeros(0)], [np.zeros(0, np.int64)]
        for group, own in groups.items():
            rows = np.concatenate([self.rows[scope] for scope in group])
            part = matrix[rows]
            for label in own:
                if (truth := np.isin(rows, self.positives[label])).all():
                    weights = np.eye(1, len(features))[0]
                else:
                    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                        model = LinearSVC(C=c, dual=True, tol=0.3, max_iter=30, fit_intercept=False, random_state=0)
                        weights = model.fit(part, truth).coef_[0]
                indices.append(np.flatnonzero(abs(weights) > SMALLEST_WEIGHT))
                data.append(weights[indices[-1]])
                for scope in group:
                    scopes[scope].append(len(labels))
                labels.append(label)
        parts = np.concatenate(data), np.concatenate(indices), np.cumsum([len(column) for column in data])
        stored = csc_array(parts, shape=(len(features), len(labels))).tocsr()
        arrays = stored.data.astype(np.float32), stored.indices.astype(np.int32), stored.indptr.astype(np.int32)
        return Weights(features, labels, dict(scopes), *(array.tobytes() for array in arrays))


class Classifier:
    def __init__(self, weights: Weights) -> None:
        self.labels, self.scopes = weights.labels, weights.scopes
        self._index = {feature: index for index, feature in enumerate(weights.features)}
        indices, indptr = np.frombuffer(weights.indices, np.int32), np.frombuffer(weights.indptr, np.int32)
        parts = np.frombuffer(weights.data, np.float32), indices, indptr
        self._weights = csr_array(parts, shape=(len(weights.features), len(weights.labels)))

    def scores(self, scopes: Sequence[str], features: Sequence[list[str]]) -> list[dict[Label, float]]:
        """The margin of each label of each example's scope. Above 0 is a yes."""
        margins: Array = (_matrix(features, self._index) @ self._weights).toarray()
        return [
            {self.labels[column]: row[column] for column in self.scopes.get(scope, ())}
            for scope, row in zip(scopes, margins.tolist(), strict=True)
        ]


def _matrix(examples: Sequence[list[str]], index: dict[str, int]) -> Any:
    """Feature 0 is the bias, which every example has."""
    rows = [{0, *filter(None, map(index.get, features))} for features in examples]
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    indices = np.fromiter(chain.from_iterable(rows), np.int32, indptr[-1])
    return csr_array((np.ones(len(indices), np.float32), indices, indptr), shape=(len(rows), len(index)))
