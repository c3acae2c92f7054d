"""Prints every public name, parameter, fitted attribute, command and flag, with what a caller relies on in each."""

import inspect

import click
from calls import NAMES, as_taken_by, estimator_classes, main, matrices, quick, show

import labelcost as lc

METHODS = "fit predict predict_proba decide evaluate score paired pairwise mean bind split get_n_splits"


def parameters(function):
    found = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            found[each.name] = {} if each.kind == each.KEYWORD_ONLY else {"place": place}
            found[each.name] |= {} if each.default is each.empty else {"default": repr(each.default)}
    return found


def public_name(thing):
    if not isinstance(thing, type):
        return parameters(thing)
    found = {name: parameters(getattr(thing, name)) for name in METHODS.split() if hasattr(thing, name)}
    found["bases"] = {base.__name__: True for base in thing.__mro__ if not base.__module__.startswith("labelcost")}
    return found if issubclass(thing, Exception | lc.Cost) else found | {"()": parameters(thing)}


def fitted_attributes(estimator):
    X, Y = matrices(60, 1)
    estimator.fit(as_taken_by(estimator, X), Y, label_names=NAMES)
    return {name: True for name in dir(estimator) if name.endswith("_") and name[0] != "_" and hasattr(estimator, name)}


def flags(command):
    found = {}
    for place, each in enumerate(command.params):
        facts = {"choices": dict.fromkeys(getattr(each.type, "choices", ()), True), "takes": each.nargs}
        facts |= {"place": place} if isinstance(each, click.Argument) else {"is a switch": each.is_flag}
        facts |= {} if each.required else {"default": repr(each.to_info_dict()["default"]), "is required": False}
        found |= dict.fromkeys([*each.opts, *each.secondary_opts], facts)
    return found


context = click.Context(main)
show(
    {
        "names": {name: public_name(getattr(lc, name)) for name in lc.__all__},
        "fitted": {name: fitted_attributes(quick(each())) for name, each in estimator_classes().items()},
        "commands": {name: flags(main.get_command(context, name)) for name in main.list_commands(context)},
    }
)
