"""Recognise tensors whose use in --expect says what they hold, where trying numbers would not show it."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod

from fragprobe.kernel.trace.expect import Expectation, name_of
from fragprobe.kernel.trace.tensors import TensorOption

_PICKING = ("T", "astype", "flatten", "ravel", "reshape", "transpose")


class Uses:
    def __init__(self, expectations: Sequence[Expectation], tensors: Sequence[TensorOption]) -> None:
        self._tensors = {each.name: each for each in tensors}
        nodes = [node for each in expectations for node in ast.walk(each.tree)]
        self.offsets = {
            each.name
            for node in nodes
            for each in self._picked_from(*self._offsets(node))
            if each.type.is_integer and len(each.shape) == 1 and each.shape[0] > 2
        }
        """Where segments start, as in X[O[i]:O[i + 1]]."""
        self.sorted = {each.name for node in nodes for each in self._picked_from(*_searched(node))}
        self.masks = self._masks(nodes)
        self.temperatures = {name for node in nodes for name in self._temperatures(node)}
        """They scale the argument of a softmax, which a kernel may do after it has found the maximum."""
        self.thresholds: dict[str, set[int]] = defaultdict(set)
        """The numbers on both sides of each comparison with a constant, such as a label to ignore."""
        for node in nodes:
            self._note_thresholds(node)

    def _picked_from(self, *nodes: ast.AST) -> list[TensorOption]:
        """The tensors of those that only pick elements of one."""
        names = filter(None, map(_root, nodes))
        return [self._tensors[each.id] for each in names if each.id in self._tensors]

    def _offsets(self, node: ast.AST) -> Sequence[ast.AST]:
        match node:
            case ast.Slice(lower=ast.expr() as start, upper=ast.expr() as end):
                pass
            case ast.Call(args=[start, end]) if name_of(node) in ("zip", "range", "arange"):
                pass
            case ast.Call(args=[_, cuts, *_]) if name_of(node) in ("split", "reduceat"):
                return [cuts]
            case ast.Call(args=[rising, ast.Call() as places, *_]) if name_of(node) == "searchsorted":
                return [rising] if name_of(places) == "arange" else []
            case ast.Call(args=arguments) if name_of(node) == "repeat":
                counts = [each for each in arguments[:2] if isinstance(each, ast.Call)]
                return [part for each in counts if name_of(each) == "diff" for part in each.args]
            case _:
                return []
        return [start] if self._picked_from(start) == self._picked_from(end) else []

    def _masks(self, nodes: Sequence[ast.AST]) -> set[str]:
        """Integers that serve as conditions, and otherwise only as factors or to count them."""
        conditions = {_root(part) for node in nodes for part in self._conditions(node)}
        factors = {_root(part) for node in nodes for part in _factors(node)}
        factors |= {
            _root(node.value) for node in nodes if isinstance(node, ast.Attribute) and node.attr == "sum"
        }
        others = [node for node in nodes if isinstance(node, ast.Name) and node not in conditions | factors]
        found = set(self._picked_from(*filter(None, conditions))) - set(self._picked_from(*others))
        ones, zeros = (self._compared_with(number, nodes) for number in (1, 0))
        return {each.name for each in found - (ones & zeros) if each.type.is_integer}  # or it has more cases

    def _compared_with(self, number: int, nodes: Sequence[ast.AST]) -> set[TensorOption]:
        tests = [node for node in nodes if isinstance(node, ast.Compare)]
        chosen = [each.left for each in tests if getattr(each.comparators[0], "value", None) == number]
        return set(self._picked_from(*chosen))

    def _conditions(self, node: ast.AST) -> Iterator[ast.AST]:
        match node:
            case ast.Call(args=[ast.Compare(left, [relation], [ast.Constant(0 | 1 as number)]), _, _]):
                is_unsigned = all(each.type.limits[0] == 0 for each in self._picked_from(left))
                is_true = isinstance(relation, ast.Gt) and number == 0 and is_unsigned
                if name_of(node) == "where" and (is_true or isinstance(relation, ast.Eq | ast.NotEq)):
                    yield left
            case ast.Call(args=[condition, _, _]) if name_of(node) == "where":
                yield condition
            case ast.Call(func=ast.Attribute(value, "astype"), args=[ast.Name("bool")]):
                yield value
        for factor in _factors(node):
            match factor:
                case ast.BinOp(ast.Constant(1), ast.Sub(), mask) | ast.BinOp(
                    mask, ast.Sub(), ast.Constant(1)
                ):
                    yield from [mask] if _is_penalty(node) else []

    def _temperatures(self, node: ast.AST) -> Iterator[str]:
        if not (isinstance(node, ast.Call) and name_of(node) == "softmax" and node.args):
            return
        sizes = [prod(each.shape) for each in self._picked_from(*ast.walk(node))]
        pending = [node.args[0]]
        while pending:
            match pending.pop():
                case ast.Call(args=[_, *choices]) as call if name_of(call) == "where":
                    pending += choices
                case ast.BinOp(left, operator, right):
                    pending += [left, right]
                    for each in self._picked_from(left, right):
                        is_small = prod(each.shape) == max(each.shape) < max(sizes)
                        yield from (
                            [each.name] if is_small and isinstance(operator, ast.Mult | ast.Div) else []
                        )

    def _note_thresholds(self, node: ast.AST) -> None:
        match node:
            case ast.Compare(left, [relation], [ast.Constant(int(number))]):
                pass
            case ast.Compare(left, [relation], [ast.UnaryOp(ast.USub(), ast.Constant(int(number)))]):
                number = -number
            case _:
                return
        step = isinstance(relation, ast.Gt | ast.LtE) - isinstance(relation, ast.Lt | ast.GtE)
        for tensor in self._picked_from(left):
            least, greatest = tensor.type.limits
            sides = {each for each in (number, number + step) if least <= each <= greatest}
            self.thresholds[tensor.name] |= sides


def _root(node: ast.AST) -> ast.Name | None:
    """X, of X[i].reshape(...) and the like."""
    match node:
        case ast.Name():
            return node
        case ast.Subscript(value) | ast.Call(ast.Name("int"), [value]):
            return _root(value)
        case ast.Attribute(value, name) | ast.Call(ast.Attribute(value, name)) if name in _PICKING:
            return _root(value)
    return None


def _factors(node: ast.AST) -> list[ast.expr]:
    return [node.left, node.right] if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult) else []


def _is_penalty(product: ast.AST) -> bool:
    """As in (1 - M) * -1e9."""
    numbers = [each.value for each in ast.walk(product) if isinstance(each, ast.Constant)]
    return any(isinstance(each, float | int) and each >= 1e4 for each in numbers)


def _searched(node: ast.AST) -> Sequence[ast.AST]:
    """The arguments that numpy takes to be sorted."""
    place = {"searchsorted": 0, "digitize": 1, "interp": 1}.get(name_of(node))
    return node.args[place : place + 1] if isinstance(node, ast.Call) and place is not None else []
