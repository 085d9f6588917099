"""Evaluate a script's syntax tree, within a cap on steps. Only the vocabulary can be reached.

asteval and simpleeval do not serve: neither takes *args in a call, or caps the steps.
"""

import ast
import contextlib
import functools
import re
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from freeform.formats.glass import vocabulary
from freeform.formats.glass.vocabulary import BUILTINS, METHODS, Module, Refusal, Skipped

MAX_STEPS = 400_000
_COMMAND_STEPS = 5
_SUBSET = "is outside the part of Python that is read"


@dataclass(eq=False, repr=False)
class Command:
    """A function of the caller's, which is given even skipped values, and may change the lens."""

    call: Callable[..., Any]


@dataclass(eq=False, repr=False)
class _Function:
    node: ast.FunctionDef
    defaults: list[Any]
    scope: ChainMap[str, Any]


class _Jump(Exception):
    def __init__(self, node: ast.Break | ast.Continue | ast.Return, value: Any = None) -> None:
        self.node, self.value = node, value


class Interpreter:
    """`outside` gives the meaning of any name that neither the script nor Python defines."""

    def __init__(self, outside: Callable[[str], Any]) -> None:
        self.line = 1
        self.variables: ChainMap[str, Any] = ChainMap()
        self.modules: dict[str, int] = {}
        """Each that was imported, with its line."""
        self._outside = outside
        self._steps = 0
        self._doubt: Skipped | None = None
        """Set within code that may or may not run, as this value decides."""

    def run(self, text: str) -> None:
        """Raises Refusal, leaving `line` at the cause."""
        try:
            with np.errstate(all="raise"), warnings.catch_warnings(action="ignore"):
                self._block(ast.parse(_as_python3(text)).body)
        except SyntaxError as error:
            self.line = error.lineno or 1
            advice = "check the brackets and indentation, and start a title line with #"
            raise Refusal(f"is not valid Python ({error.msg}); {advice}") from None
        except RecursionError, MemoryError:
            raise Refusal("is nested too deeply") from None
        except _Jump:
            raise Refusal("has a break, continue or return that belongs to nothing") from None
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise Refusal(f"cannot be evaluated ({type(error).__name__}: {error!s:.200})") from None

    def _visit(self, node: Any) -> Any:
        if node is None:
            return None
        outer, self.line = self.line, node.lineno
        self._spend(1)
        handler = getattr(self, "_on_" + type(node).__name__, None)
        if handler is None:
            raise Refusal(f"{_quoted(node)} {_SUBSET}")
        value = vocabulary.plain(handler(node))
        self.line = outer
        return value

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Refusal(f"the script takes over {MAX_STEPS:,} steps, which is the limit")

    def _apply(self, function: Callable[..., Any], /, *values: Any, **named: Any) -> Any:
        given = [*values, *named.values()]
        self._spend(vocabulary.size(given) // 4)
        if given and isinstance(given[0], str) and isinstance(given[-1], list | tuple):
            given += given[-1]  # A text is being made from parts.
        for value in given:
            if isinstance(value, Skipped):
                return value
        result = function(*values, **named)
        self._spend(vocabulary.size(result) // 4)
        return result

    @contextlib.contextmanager
    def _in_doubt(self, cause: Skipped) -> Iterator[None]:
        earlier, self._doubt = self._doubt, cause
        try:
            yield
        except _Jump:
            if earlier is None:
                raise cause.refusal() from None
        finally:
            self._doubt = earlier

    def _stored(self, value: Any) -> Any:
        return value if self._doubt is None else self._doubt

    # Statements.

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._visit(statement)

    def _on_Expr(self, node: ast.Expr) -> None:
        self._visit(node.value)

    def _on_Pass(self, node: ast.Pass) -> None:
        pass

    def _on_Assert(self, node: ast.Assert) -> None:
        if not isinstance(test := self._visit(node.test), Skipped) and not test:
            raise Refusal(f"{_quoted(node)} fails")

    def _on_Assign(self, node: ast.Assign) -> None:
        value = self._visit(node.value)
        for target in node.targets:
            self._assign(target, value)

    def _on_AugAssign(self, node: ast.AugAssign) -> None:
        old = self._visit(node.target)
        new = self._operate(node, node.op, old, self._visit(node.value))
        if isinstance(old, list | np.ndarray) and type(new) is type(old) and self._doubt is None:
            old[:], new = new, old
        self._assign(node.target, vocabulary.plain(new))

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = self._stored(value)
        elif isinstance(target, ast.Tuple | ast.List):
            parts = [value] * len(target.elts) if isinstance(value, Skipped) else list(value)
            if len(parts) != len(target.elts):
                raise Refusal(f"{_quoted(target)} is given {len(parts)} values")
            for inner, part in zip(target.elts, parts, strict=True):
                self._assign(inner, vocabulary.plain(part))
        elif isinstance(target, ast.Subscript):
            whole, key = self._visit(target.value), self._visit(target.slice)
            self._spend(vocabulary.size([key, value]) // 4)
            if not isinstance(whole, Skipped):
                if isinstance(key, Skipped) and self._doubt is None:
                    raise key.refusal()
                whole[key] = self._stored(value)
        else:
            raise Refusal(f"setting {_quoted(target)} {_SUBSET}")

    def _on_If(self, node: ast.If) -> None:
        if isinstance(test := self._visit(node.test), Skipped):
            with self._in_doubt(test):
                self._block(node.body + node.orelse)
        else:
            self._block(node.body if test else node.orelse)

    def _on_For(self, node: ast.For) -> None:
        with self._each(node.iter) as values:
            for value in values:
                self._assign(node.target, value)
                try:
                    self._block(node.body)
                except _Jump as jump:
                    if isinstance(jump.node, ast.Return):
                        raise
                    if isinstance(jump.node, ast.Break):
                        return
        self._block(node.orelse)

    @contextlib.contextmanager
    def _each(self, node: ast.expr) -> Iterator[Iterator[Any]]:
        """A loop over what is skipped takes one turn, in doubt."""
        if isinstance(values := self._visit(node), Skipped):
            with self._in_doubt(values):
                yield iter([values])
        else:
            yield map(vocabulary.plain, values)

    def _on_Break(self, node: ast.Break | ast.Continue) -> None:
        raise _Jump(node)

    _on_Continue = _on_Break

    def _on_Return(self, node: ast.Return) -> None:
        raise _Jump(node, self._visit(node.value))

    def _on_Try(self, node: ast.Try) -> None:
        """No import fails here, and any other fault ends the script, so no handler runs."""
        self._block(node.body + node.orelse + node.finalbody)

    def _on_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise Refusal(f"a decorator {_SUBSET}")
        function = _Function(node, self._values(node.args.defaults), self.variables)
        self.variables[node.name] = self._stored(function)

    def _on_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.modules.setdefault(alias.name, node.lineno)
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            self.variables[alias.asname or name] = vocabulary.module_named(name)

    def _on_ImportFrom(self, node: ast.ImportFrom) -> None:
        home = node.module or "."
        self.modules.setdefault(home, node.lineno)
        module = vocabulary.module_named(home)
        for alias in node.names:
            if alias.name == "*":
                self.variables.update(vocabulary.everything_in(home))
            elif isinstance(module, Skipped):
                self.variables[alias.asname or alias.name] = module
            elif home.partition(".")[0] != "glass":
                member = module.members.get(alias.name, Module(f"{home}.{alias.name}"))
                self.variables[alias.asname or alias.name] = member

    # Expressions.

    def _values(self, nodes: list[ast.expr]) -> list[Any]:
        values = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                values.append(self._visit(node))
            elif isinstance(parts := self._apply(list, self._visit(node.value)), Skipped):
                values.append(parts)
            else:
                values += map(vocabulary.plain, parts)
        return values

    def _on_Constant(self, node: ast.Constant) -> Any:
        if not isinstance(node.value, int | float | str | None):
            raise Refusal(f"{_quoted(node)} {_SUBSET}")
        return node.value

    def _on_Name(self, node: ast.Name) -> Any:
        for known in (self.variables, BUILTINS):
            if node.id in known:
                return known[node.id]
        return self._outside(node.id)

    def _on_List(self, node: ast.List) -> list[Any]:
        return self._values(node.elts)

    def _on_Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._values(node.elts))

    def _on_Dict(self, node: ast.Dict) -> Any:
        keys = [self._visit(key) for key in node.keys]
        return self._apply(dict, list(zip(keys, self._values(node.values), strict=True)))

    def _on_ListComp(self, node: ast.ListComp | ast.GeneratorExp, depth: int = 0) -> Any:
        if depth == len(node.generators):
            return [self._stored(self._visit(node.elt))]
        loop, made = node.generators[depth], []
        with self._each(loop.iter) as values:
            for value in values:
                self._spend(1)
                self._assign(loop.target, value)
                if all(self._visit(test) for test in loop.ifs):
                    made += self._on_ListComp(node, depth + 1)
        return made

    def _on_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        """In Python 2 a list comprehension's variable outlives it, and a generator's does not."""
        with self._scope(self.variables.new_child()):
            return self._on_ListComp(node)

    def _on_Slice(self, node: ast.Slice) -> slice:
        return slice(*map(self._visit, (node.lower, node.upper, node.step)))

    def _on_Subscript(self, node: ast.Subscript) -> Any:
        whole, key = self._visit(node.value), self._visit(node.slice)
        if type(whole) in (list, tuple, dict) and type(key) in (int, str):
            return whole[key]  # One step, however large the whole is.
        if not isinstance(whole, list | tuple | dict | str | np.ndarray | Skipped):
            raise Refusal(f"{_quoted(node)} {_SUBSET}")
        return self._apply(lambda whole, key: whole[key], whole, key)

    def _on_Attribute(self, node: ast.Attribute) -> Any:
        owner, name = self._visit(node.value), node.attr
        if isinstance(owner, Skipped) and not name.startswith("_"):
            return owner
        if isinstance(owner, Module) and name in owner.members:
            return owner.members[name]
        if method := METHODS.get(type(owner), {}).get(name):
            return functools.partial(method, owner)
        raise Refusal(f"{_quoted(node)} {_SUBSET}")

    def _operate(self, node: ast.AST, sign: ast.AST, *values: Any) -> Any:
        if type(sign) not in vocabulary.OPERATORS:
            raise Refusal(f"{_quoted(node)} {_SUBSET}")
        return self._apply(vocabulary.OPERATORS[type(sign)], *values)

    def _on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return self._operate(node, node.op, self._visit(node.operand))

    def _on_BinOp(self, node: ast.BinOp) -> Any:
        return self._operate(node, node.op, self._visit(node.left), self._visit(node.right))

    def _on_Compare(self, node: ast.Compare) -> Any:
        left, result = self._visit(node.left), True
        for sign, operand in zip(node.ops, node.comparators, strict=True):
            if result:
                right = self._visit(operand)
                result, left = self._operate(node, sign, left, right), right
        return result

    def _on_BoolOp(self, node: ast.BoolOp, at: int = 0) -> Any:
        value = self._visit(node.values[at])
        if at + 1 == len(node.values):
            return value
        if isinstance(value, Skipped):
            with self._in_doubt(value):
                self._on_BoolOp(node, at + 1)
        elif bool(value) == isinstance(node.op, ast.And):
            return self._on_BoolOp(node, at + 1)
        return value

    def _on_IfExp(self, node: ast.IfExp) -> Any:
        if not isinstance(test := self._visit(node.test), Skipped):
            return self._visit(node.body if test else node.orelse)
        with self._in_doubt(test):
            self._values([node.body, node.orelse])
        return test

    def _on_Call(self, node: ast.Call) -> Any:
        function, values = self._visit(node.func), self._values(node.args)
        named: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self._visit(keyword.value)
            named.update({keyword.arg: value} if keyword.arg else value)
        if isinstance(function, Skipped):
            return function
        if isinstance(function, Command):
            if self._doubt is not None:
                raise self._doubt.refusal()
            self._spend(_COMMAND_STEPS + len(values))
            return function.call(*values, **named)
        if isinstance(function, _Function):
            return self._call(function, values, named)
        if not callable(function):
            raise Refusal(f"calling {_quoted(node.func)} {_SUBSET}")
        if not isinstance(function, functools.partial):
            return self._apply(function, *values, **named)
        if function.func is list.append:
            return function(*map(self._stored, values))
        if function.func is list.extend:
            values = [[v] if isinstance(v, Skipped) else v for v in map(self._stored, values)]
        return self._apply(function.func, *function.args, *values, **named)

    def _call(self, function: _Function, values: list[Any], named: dict[str, Any]) -> Any:
        node, takes = function.node, function.node.args
        names = [argument.arg for argument in takes.args]
        local = dict(zip(names[::-1], function.defaults[::-1], strict=False))
        local |= dict(zip(names, values, strict=False)) | named
        if local.keys() != set(names) or (len(values) > len(names) and not takes.vararg):
            raise Refusal(f"{node.name} is given other arguments than it takes")
        if takes.vararg:
            local[takes.vararg.arg] = tuple(values[len(names) :])
        with self._scope(function.scope.new_child(local)):
            try:
                self._block(node.body)
            except _Jump as jump:
                return jump.value
        return None

    @contextlib.contextmanager
    def _scope(self, variables: ChainMap[str, Any]) -> Iterator[None]:
        outer, self.variables = self.variables, variables
        yield
        self.variables = outer


def _as_python3(text: str) -> str:
    """The same lines, in a form that parses. A print statement becomes a tuple."""
    text = re.sub(r"""(?m)((?:^|[:;])[ \t]*print)\b(?=[ \t]*[\w'"{])""", r"\1,", text)
    # Numbers pasted from a paper carry a typographic minus, and no-break spaces.
    return text.translate({0x2212: "-", 0xA0: " "}).expandtabs(8)


def _quoted(node: ast.AST) -> str:
    return f"`{ast.unparse(node).splitlines()[0]:.60}`"
