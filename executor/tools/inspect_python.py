"""Print what the Python file in argv[1] imports and calls, as JSON. None of it is run.

    {"imports": {"os": 1}, "calls": {"os.system": 2}}    each name with its first line
    {"error": "invalid syntax", "line": 3}

Scopes and the order of statements are ignored: a name means all that it is ever bound to.
This file is built into the executor, and docs/commands.md is its manual.
"""

from __future__ import annotations

import ast
import builtins
import codecs
import importlib.util
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

MAX_ALIAS_DOTS = 5  # or `x = x.parent` would give new names for ever
BUILTINS = re.compile(r"^(?:builtins\.|__builtins__\.)+")
ENCODING = re.compile(rb"coding[:=][ \t]*([-\w.]+)")


def parse(source: bytes) -> ast.Module:
    """Refuses an encoding under which Python would read other text than people and rules do."""
    source = source.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    harmless = {"utf-8", "utf-8-sig"} | ({"ascii", "iso8859-1"} if source.isascii() else set())
    for number, line in enumerate(source.removeprefix(codecs.BOM_UTF8).split(b"\n")[:2], 1):
        for name in ENCODING.findall(line) if line.lstrip().startswith(b"#") else []:
            try:
                if codecs.lookup(name.decode()).name in harmless:
                    continue
            except LookupError:
                pass
            message = f"the encoding {name.decode()} is declared, but source is UTF-8"
            raise SyntaxError(message, ("", number, 1, ""))
    return ast.parse(source)


def literal(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def argument(call: ast.Call, place: int, keyword: str = "") -> ast.expr | None:
    if place < len(call.args):
        return call.args[place]
    return next((given.value for given in call.keywords if given.arg == keyword), None)


def member(owners: set[str], name: str) -> set[str]:
    return {BUILTINS.sub("", f"{owner}.{name}") for owner in owners if name}


def modules_loaded(call: ast.Call, callees: set[str]) -> list[str]:
    """The module that an import function is asked for, then the names taken from it."""
    name = literal(argument(call, 0, "name"))
    if name and "importlib.import_module" in callees:
        try:
            return [importlib.util.resolve_name(name, literal(argument(call, 1, "package")))]
        except ImportError:
            return []
    if name and callees & {"__import__", "importlib.__import__"}:
        taken = getattr(argument(call, 3, "fromlist"), "elts", [])
        return [name] + [f"{name}.{literal(item)}" for item in taken if literal(item)]
    return []


def pairs(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, (ast.Tuple, ast.List)) and isinstance(value, (ast.Tuple, ast.List)):
        for i in range(min(len(target.elts), len(value.elts))):
            yield from pairs(target.elts[i], value.elts[i])


class Program:
    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self.found: dict[str, dict[str, int]] = {"imports": {}, "calls": {}}
        self.aliases: dict[str, set[str]] = defaultdict(set)
        self.starred: set[str] = set()
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        self.variables = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        # After `from re import compile` at the top level, that name is no longer the built-in.
        self.shadowed = {
            alias.asname or alias.name: statement.lineno
            for statement in reversed(tree.body)
            if isinstance(statement, ast.ImportFrom)
            for alias in statement.names
            if (alias.asname or alias.name) not in self.variables
        }

    def note(self, kind: str, name: str, line: int) -> None:
        self.found[kind][name] = min(line, self.found[kind].get(name, line))

    def name_means(self, node: ast.Name, called: bool) -> set[str]:
        """Unless it is called, a variable that is named like a built-in is just a variable."""
        meanings = set(self.aliases[node.id])
        is_own = node.id in self.variables
        if called or not is_own:
            meanings |= member(self.starred, node.id)
            is_shadowed = node.lineno > self.shadowed.get(node.id, node.lineno)
            is_builtin = hasattr(builtins, node.id) or node.id == "__builtins__"
            if not is_shadowed and (called or is_builtin):
                meanings.add(node.id)
        return meanings

    def means(self, node: ast.expr | None, called: bool = False) -> set[str]:
        """The dotted names that an expression may stand for."""
        if isinstance(node, ast.Name):
            return self.name_means(node, called)
        if isinstance(node, ast.Attribute):
            return member(self.means(node.value), node.attr)
        if isinstance(node, ast.NamedExpr):
            return self.means(node.value, called)
        if isinstance(node, ast.IfExp):
            return self.means(node.body, called) | self.means(node.orelse, called)
        if isinstance(node, ast.BoolOp):
            return {name for value in node.values for name in self.means(value, called)}
        if isinstance(node, ast.Subscript) and literal(node.slice):
            owners = self.means(node.value)
            if "sys.modules" in owners:
                return {literal(node.slice)}
            return member(owners & {"__builtins__"}, literal(node.slice))
        if isinstance(node, ast.Call):
            callees = self.means(node.func, called=True)
            if "getattr" in callees:
                return member(self.means(argument(node, 0)), literal(argument(node, 1)))
            loaded = modules_loaded(node, callees)[:1]
            return {*loaded, *(name.partition(".")[0] for name in loaded)}
        return set()

    def read_imports(self) -> None:
        for node in self.nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    self.note("imports", alias.name, node.lineno)
                    self.aliases[alias.asname or top].add(alias.name if alias.asname else top)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    whole = f"{node.module}.{alias.name}" if node.module else alias.name
                    self.note("imports", whole, node.lineno)
                    if alias.name == "*":
                        self.starred.add(node.module or "")
                    else:
                        self.aliases[alias.asname or alias.name].add(BUILTINS.sub("", whole))

    def read_assignments(self) -> None:
        assigned: list[tuple[str, ast.expr]] = []
        for node in self.nodes:
            if isinstance(node, ast.Assign):
                assigned += [pair for target in node.targets for pair in pairs(target, node.value)]
            elif isinstance(node, (ast.AnnAssign, ast.NamedExpr)) and node.value:
                assigned += pairs(node.target, node.value)
        changed = True
        while changed:
            changed = False
            for name, value in assigned:
                new = {meant for meant in self.means(value) if meant.count(".") <= MAX_ALIAS_DOTS}
                changed = changed or not new <= self.aliases[name]
                self.aliases[name] |= new

    def note_use(self, node: ast.expr, called: bool) -> set[str]:
        names = self.means(node, called)
        for name in names:
            self.note("calls", name, node.lineno)
        return names

    def read_calls(self) -> None:
        for node in self.nodes:
            for decorator in getattr(node, "decorator_list", []):
                self.note_use(decorator, called=True)
            if isinstance(node, ast.Call):
                for module in modules_loaded(node, self.note_use(node.func, called=True)):
                    self.note("imports", module, node.lineno)
                for handed in node.args + [given.value for given in node.keywords]:
                    self.note_use(handed, called=False)  # as in map(eval, lines)


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        source = file.read()
    try:
        program = Program(parse(source))
    except SyntaxError as error:
        print(json.dumps({"error": error.msg[:200], "line": error.lineno or 1}))
        return
    program.read_imports()
    program.read_assignments()
    program.read_calls()
    print(json.dumps(program.found, separators=(",", ":")))


if __name__ == "__main__":
    main()
