"""The methods of a comparison, each with its fixed parameters and those left to validation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from labelcost.core.errors import InputError, listing, suggestion
from labelcost.methods.parsing import parse_method, split_list
from labelcost.methods.table import get_method


@dataclass(frozen=True)
class MethodSpec:
    """A method with its fixed `params`, and the `grid` of values to choose among. These names are in runs' keys."""

    method: str
    params: dict[str, Any]
    grid: dict[str, list[Any]]

    def build(self, **more: Any) -> Any:
        return get_method(self.method).build(**(self.params | more))

    def parameter_names(self) -> list[str]:
        return list(self.build().get_params())

    def with_parameter(self, name: str, value: Any) -> "MethodSpec":
        """The same method with one more fixed parameter, if it has one of that name."""
        if name not in self.parameter_names():
            return self
        grid = {other: values for other, values in self.grid.items() if other != name}
        return replace(self, params=self.params | {name: value}, grid=grid)

    def candidates(self) -> list[dict[str, Any]]:
        """Every point of the grid. An empty grid has one, with no parameter."""
        return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]


def read_method_specs(methods: Any, params: Mapping[str, Any], tune: bool) -> dict[str, MethodSpec]:
    """The methods by name. `params` go to every method that has them and does not set them itself."""
    if not isinstance(methods, Mapping):
        texts = split_list(methods) if isinstance(methods, str) else list(methods)
        if not all(isinstance(text, str) for text in texts):
            raise InputError('name each method, as in ["br", "cft(n_rounds=4)"] or {"mine": {"method": "cft", ...}}.')
        methods = {text: text for text in texts}
    specs = {str(name): _parse_spec(given, tune) for name, given in methods.items()}
    for parameter, value in params.items():
        check_parameter(parameter, specs)
        for name, spec in specs.items():
            if parameter not in spec.params:
                specs[name] = spec.with_parameter(parameter, value)
    return specs


def check_parameter(parameter: str, specs: dict[str, MethodSpec]) -> None:
    """Refuse a parameter that none of the methods has."""
    known = sorted({name for spec in specs.values() for name in spec.parameter_names()})
    if parameter not in known:
        raise InputError(
            f'none of the methods ({listing(specs)}) has a parameter "{parameter}".{suggestion(parameter, known)}'
        )


def _parse_spec(given: Any, tune: bool) -> MethodSpec:
    if isinstance(given, str):
        given = {"method": given}
    if not isinstance(given, Mapping) or not isinstance(given.get("method"), str):
        raise InputError(f'a method is a name, or a dict such as {{"method": "cft", "C": 1}}, not {given!r}.')
    method, params = parse_method(given["method"])
    params |= {name: value for name, value in given.items() if name != "method"}
    default_grid = dict(get_method(method).grid) if tune else {}
    if params.get("estimator") is not None:
        default_grid.pop("C", None)  # C belongs to the built-in learner.
    grid = params.pop("grid", default_grid)
    if not isinstance(grid, Mapping) or not all(hasattr(each, "__len__") and len(each) for each in grid.values()):
        raise InputError(f'the grid of "{method}" must give a list of values for each parameter, not {grid!r}.')
    unfixed = {name: list(values) for name, values in grid.items() if name not in params}
    spec = MethodSpec(method.lower(), params, unfixed)
    spec.build(**spec.candidates()[0])  # This refuses an unknown parameter before any run.
    return spec
