"""What a snakeoil script says in the parts that we do not run: its main loop, and the client that greets a server."""

import ast
import dis
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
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


@lru_cache(maxsize=64)
def called_by_main_loop(source: bytes) -> tuple[str, ...] | None:
    """The functions that get the client alone in a loop that calls its get_servers_input. None without such a loop."""
    names: list[str] = []
    has_loop = False
    for loop in ast.walk(ast.parse(source)) if b"get_servers_input" in source else ():
        if isinstance(loop, ast.For | ast.While):
            calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
            written = [(ast.unparse(call.func), [ast.unparse(given) for given in call.args]) for call in calls]
            clients = [[name.rpartition(".")[0]] for name, _ in written if name.endswith(".get_servers_input")]
            names += [name for name, arguments in written if arguments in clients]
            has_loop = has_loop or bool(clients)
    return tuple(dict.fromkeys(names)) if has_loop else None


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
