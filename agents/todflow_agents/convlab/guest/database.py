# mypy: disable-error-code="import-not-found, misc"
"""Stands in for the module of this name that ConvLab downloads. The matching is that of its own `dbquery`."""

from copy import copy
from typing import Any

from convlab.util.multiwoz import dbquery
from convlab.util.unified_datasets_util import BaseDatabase

COLUMNS = {"price range": "pricerange", "leave at": "leaveAt", "arrive by": "arriveBy", "train id": "trainID"}


class Database(BaseDatabase):
    def __init__(self) -> None:
        self.domains = ["restaurant", "hotel", "attraction", "train", "hospital", "police"]
        self._whole = dbquery.Database()
        self._page = copy(self._whole)

    def query(self, domain: str, state: Any, topk: int) -> list[dict[str, Any]]:
        pairs = state[domain].items() if isinstance(state, dict) else state
        constraints = [(COLUMNS.get(slot, slot), value) for slot, value in pairs if value]
        if domain == "taxi":
            return self._whole.query(domain, constraints)
        # `dbquery` copies every match. Asking it page by page spares ConvLab a cost that is not its own.
        rows, found = self._whole.dbs[domain], []
        for first in range(0, len(rows), topk):
            self._page.dbs = {domain: rows[first : first + topk]}
            for row in self._page.query(domain, constraints):
                found.append(row | {"Ref": f"{first + int(row['Ref']):08}"} if "Ref" in row else row)
            if len(found) >= topk:
                break
        return found[:topk]
