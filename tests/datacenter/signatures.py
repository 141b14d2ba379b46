"""What a release's bindings offer, read from their own docstrings, and whether a call fits it."""

import json
import numbers
import re

import numpy as np

_QUALIFIER = re.compile(r"\b(?:\w+(?:\.|::))+(?=\w)")
_SEQUENCES = ("list[", "List[", "Sequence[", "Iterable", "Dims", "Permutation", "tuple")


def describe(module):
    """For each class, its members: the signatures of a method or of a property's setter, or None for any other."""
    classes = {name: each for name, each in vars(module).items() if isinstance(each, type)}
    described = {
        name: {member: _overloads(getattr(each, member, None)) for member in dir(each)}
        for name, each in classes.items()
    }
    return described | {"": dict.fromkeys(dir(module))}


def _overloads(member):
    function = member.fset if isinstance(member, property) else member
    lines = re.findall(r"^(?:\d+\. )?\w*\(((?:self|arg0): .*)\) -> ", getattr(function, "__doc__", None) or "", re.M)
    if isinstance(member, property) or callable(member):
        return [_parameters(line)[1:] for line in lines]
    return None


def _parameters(line):
    """Each parameter's name and type, and whether it may be left out."""
    parts = re.split(r"(?:^|, )(\w+): (?![^<]*>)", line)[1:]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [(name, _QUALIFIER.sub("", rest.partition(" = ")[0]), " = " in rest) for name, rest in pairs]


def require_fit(what, overloads, arguments, keywords):
    if not any(_fits(overload, arguments, keywords) for overload in overloads):
        given = [type(each).__name__ for each in arguments] + [f"{name}=" for name in keywords]
        raise TypeError(f"{what}({', '.join(given)}) fits none of {overloads}")


def _fits(parameters, arguments, keywords):
    names = [name for name, _, _ in parameters]
    if len(arguments) > len(names) or not set(keywords) <= set(names[len(arguments) :]):
        return False
    given = dict(zip(names, arguments, strict=False)) | keywords
    return all(_is(given[name], kind) if name in given else optional for name, kind, optional in parameters)


def _is(value, kind):
    """Whether pybind11 would convert the value to this type."""
    classes = {each.__name__ for each in getattr(value, "imitates", type(value)).__mro__}
    if kind in classes or kind in ("object", "handle"):
        return True
    if value is None:
        return kind.startswith(("I", "Optional")) or "None" in kind
    if kind.startswith(_SEQUENCES):
        return isinstance(value, list | tuple | np.ndarray) or "Dims" in classes
    if kind == "Weights":
        return isinstance(value, np.ndarray)
    if kind.lower() == "buffer":
        return isinstance(value, bytes) or bool(classes & {"IHostMemory", "mmap"})
    if kind == "bool":
        return isinstance(value, np.bool_ | int)
    if "Float" in kind or kind == "float":
        return isinstance(value, numbers.Real)
    return ("SupportsInt" in kind or kind == "int") and isinstance(value, numbers.Integral)


class Imitation:
    """In place of an object that only the real library can make. It takes only what its class takes."""

    def __init__(self, imitates, **answers):
        vars(self).update(imitates=imitates, answers=answers, calls=[])

    def __getattr__(self, name):
        member, answer = getattr(self.imitates, name), self.answers.get(name, True)
        if isinstance(member, property):
            return answer

        def method(*arguments, **keywords):
            require_fit(name, _overloads(member), arguments, keywords)
            self.calls.append((name, *arguments))
            return answer(*arguments) if callable(answer) else answer

        return method

    def __setattr__(self, name, value):
        require_fit(name, _overloads(getattr(self.imitates, name)), [value], {})
        self.answers[name] = value


def main():
    import tensorrt

    print(json.dumps(describe(tensorrt)))
