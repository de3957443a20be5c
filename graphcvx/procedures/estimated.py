"""A graph step on something that was estimated beforehand, such as a filter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..atoms.base import Deferred
from ..data.labels import Nodes, PerNode
from ..model.drivers import Chain, Step
from ..model.result import Result


class AfterEstimate(Chain):
    """The result shows the estimate among its ``variables``. ``text`` says how it was made."""

    def __init__(
        self,
        step: Step,
        text: str,
        params: Mapping[str, Any],
        variables: Mapping[str, PerNode],
        notes: tuple[str, ...] = (),
    ) -> None:
        super().__init__({"learned": step})
        self._text, self._params, self._variables, self._notes = text, params, variables, notes

    def _describe(self) -> str:
        return self._text

    def _join(self, results: dict[str, Result]) -> Result:
        (result,) = results.values()
        # The recipe's own settings that were left open are those that the step chose.
        params = {k: result.params.get(k) if v is None else v for k, v in self._params.items()}
        params = {k: result._chosen[v] if isinstance(v, Deferred) else v for k, v in params.items()}
        shown = {k: Nodes(result.nodes).align(v).copy() for k, v in self._variables.items()}
        return replace(
            result,
            params={name: value for name, value in params.items() if value is not None},
            variables={**result.variables, **shown},
            notes=[*self._notes, *result.notes],
        )
