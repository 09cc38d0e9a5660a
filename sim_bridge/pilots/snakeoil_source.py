"""What a snakeoil script says in the parts that we do not run: its main loop, and the client that greets a server."""

import ast
import dis
import inspect
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import pairwise
from numbers import Real
from types import CodeType, ModuleType
from typing import Any

RANGE_FINDERS = 19
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)")


@lru_cache(maxsize=256)
def _uses_client(code: CodeType, parameter: str) -> bool:
    steps = pairwise(dis.get_instructions(code))
    return any(one.argval == parameter and (two.opname, two.argval) == ("LOAD_ATTR", "R") for one, two in steps)


def takes_a_client(drive: Callable[..., Any]) -> bool:
    """Whether its own code shows it. One that passes its argument on is found out on its first tick."""
    code, place = getattr(drive, "__code__", None), int(inspect.ismethod(drive))
    return isinstance(code, CodeType) and code.co_argcount > place and _uses_client(code, code.co_varnames[place])


@dataclass
class MainLoop:
    """The loops that call a client's get_servers_input, and what comes before them. Names are as written."""

    drivers: list[str] = field(default_factory=list)  # the functions that get the client, and nothing else
    called_before: list[str] = field(default_factory=list)
    set_before: list[str] = field(default_factory=list)  # of global variables and of the client

    def add(self, block: ast.stmt, loop: ast.For | ast.While) -> bool:
        calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
        written = [(ast.unparse(call.func), [ast.unparse(given) for given in call.args]) for call in calls]
        clients = [[name.rpartition(".")[0]] for name, _ in written if name.endswith(".get_servers_input")]
        if not clients:
            return False
        self.drivers += [name for name, given in written if given in clients and name not in (*self.drivers, "print")]
        before = [node for node in ast.walk(block) if getattr(node, "lineno", loop.lineno) < loop.lineno]
        self.called_before += [ast.unparse(node.func) for node in before if isinstance(node, ast.Call)]
        declared = [name for node in before if isinstance(node, ast.Global) for name in node.names]
        for node in before:
            is_local = isinstance(node, ast.Name) and isinstance(block, ast.FunctionDef) and node.id not in declared
            if (
                isinstance(getattr(node, "ctx", None), ast.Store)
                and not is_local
                and [ast.unparse(node)] not in clients
            ):
                self.set_before.append(ast.unparse(node))
        return True

    def preparations(self, variables: Mapping[str, Any]) -> list[str]:
        """What the script does before its loop that may change how it drives."""

        def is_own(name: str) -> bool:
            own_code = getattr(named(name, variables), "__globals__", {}).get("__builtins__")
            return own_code is variables["__builtins__"] or isinstance(named(name.rpartition(".")[0], variables), dict)

        changed = [name for name in self.set_before if name in variables or not name.isidentifier()]
        return [name for name in changed if not name.endswith(".maxSteps")] + list(filter(is_own, self.called_before))


def named(name: str, variables: Mapping[str, Any]) -> Any:
    """What a name such as snakeoil.drive_example stands for, or None."""
    first, *rest = name.split(".")
    return reduce(lambda owner, part: getattr(owner, part, None), rest, variables.get(first))


@lru_cache(maxsize=64)
def main_loop(source: bytes) -> MainLoop | None:
    if b"get_servers_input" not in source:
        return None
    found = MainLoop()
    with warnings.catch_warnings(action="ignore"):  # compiling it has given them
        blocks = ast.parse(source).body
    loops = [(block, node) for block in blocks for node in ast.walk(block) if isinstance(node, ast.For | ast.While)]
    added = [found.add(block, loop) for block, loop in loops]
    return found if any(added) else None


def client_class(*namespaces: Mapping[str, Any]) -> type | None:
    """The user's copy of snakeoil's Client: among these global variables, or in a module that is."""
    for namespace in namespaces:
        values = list(namespace.values())
        imported = [vars(value).get("Client") for value in values if isinstance(value, ModuleType)]
        for value in values + imported:
            if isinstance(value, type) and inspect.isfunction(getattr(value, "setup_connection", None)):
                return value
    return None


def action_class(client: type) -> type | None:
    """The DriverAction beside it, in which people change the first controls and the limits."""
    found = client.setup_connection.__globals__.get("DriverAction")  # type: ignore[attr-defined]
    return found if isinstance(found, type) and hasattr(found, "clip_to_limits") else None


def _values_in(function: Any, client: type) -> Iterator[Any]:
    """Its constants, and the global variables and class attributes that it names."""
    if inspect.isfunction(function):
        yield from function.__code__.co_consts[bool(function.__doc__) :]
        for name in function.__code__.co_names:
            yield function.__globals__.get(name, getattr(client, name, None))


def _as_angles(value: Any) -> tuple[float, ...]:
    numbers = NUMBER.findall(value) if isinstance(value, str) else value
    if not isinstance(numbers, list | tuple) or len(numbers) != RANGE_FINDERS:
        return ()
    return tuple(map(float, numbers)) if isinstance(value, str) or all(isinstance(n, Real) for n in numbers) else ()


def greeting_angles(client: type) -> tuple[float, ...] | None:
    """The range finders that it would ask a server for. None unless its code holds just one list of them."""
    for method in ("setup_connection", "__init__"):
        if found := set(map(_as_angles, _values_in(getattr(client, method), client))) - {()}:
            return found.pop() if len(found) == 1 else None
    return None
