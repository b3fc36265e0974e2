"""Telling from a rule's code that its traces are empty whenever λ is 0, so that they can go."""

import ast
import linecache
from functools import cache
from types import FunctionType

from rl_triad.identity.bytecode import nested


@cache
def decays_by_lambda(cls: type, field: str) -> bool:
    """Whether the class only ever calls `self.field.advance(decay, x)`, with `t.lam` in the decay.

    Where the code is anything less plain, the answer is no.
    """
    members = {name: member for base in cls.__mro__[::-1] for name, member in vars(base).items()}
    for name, method in members.items():
        if isinstance(method, FunctionType) and name != "__init__" and _names(method, field):
            tree = _definition(method) if name == "learn" else None
            if tree is None or not _only_advances(tree, field):
                return False
    return True


def _names(method: FunctionType, field: str) -> bool:
    return any(field in code.co_names for code in nested(method.__code__))


def _definition(method: FunctionType) -> ast.FunctionDef | None:
    """Its source, provided that this is still what was loaded."""
    code = method.__code__
    linecache.checkcache(code.co_filename)
    try:
        module = ast.parse("".join(linecache.getlines(code.co_filename)))
        if code not in nested(compile(module, code.co_filename, "exec", dont_inherit=True)):
            return None
    except SyntaxError:
        return None
    functions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef))
    return next((node for node in functions if node.lineno == code.co_firstlineno), None)


def _only_advances(learn: ast.FunctionDef, field: str) -> bool:
    nodes = list(ast.walk(learn))
    owner, step, *_ = (argument.arg for argument in learn.args.args)
    stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    known: dict[str, ast.expr] = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) if stored.count(name) == 1:
                known[name] = value

    def vanishes(node: ast.expr) -> bool:
        match node:
            case ast.Attribute(ast.Name(name), "lam"):
                return name == step and step not in stored
            case ast.BinOp(left, ast.Mult(), right):
                return vanishes(left) or vanishes(right)
            case ast.Name(name) if name in known:
                return vanishes(known[name])
        return False

    advances = 0
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(ast.Attribute(_, name), "advance"), [decay, _]):
                advances += name == field and vanishes(decay)
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    by_attribute = sum(isinstance(n.value, ast.Name) and n.value.id == owner for n in attributes)
    is_passed_on = by_attribute < sum(isinstance(n, ast.Name) and n.id == owner for n in nodes)
    return advances == sum(node.attr == field for node in attributes) and not is_passed_on
