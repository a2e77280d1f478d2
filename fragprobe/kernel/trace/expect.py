"""Read and evaluate --expect: 'C = A @ B', in numpy."""

import ast
import builtins
import operator
import re
import warnings
from collections.abc import Mapping, Sequence
from types import CodeType
from typing import NamedTuple

import numpy as np

from fragprobe.errors import BadInput
from fragprobe.kernel.trace.operations import Evaluator, Place, erf, softmax
from fragprobe.kernel.trace.tensors import TensorOption
from fragprobe.ptx.types import Array

_MAX_CHARACTERS = 2000
_BUILTINS = """abs all any bin bool complex divmod enumerate float int len list map max min pow range reversed
    round slice sorted sum tuple zip"""
_SCOPE = {"np": np, "softmax": softmax, "erf": erf}
_SCOPE |= {name: getattr(builtins, name) for name in _BUILTINS.split()}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
_ONLY_OF_THE_SHAPE = {"shape", "size", "ndim", "dtype", "len", "ones_like", "zeros_like", "full_like"}


class Expectation(NamedTuple):
    text: str
    output: TensorOption
    tree: ast.Expression
    code: CodeType
    """It hands each operation to an `Evaluator`."""
    places: Sequence[Place]
    reads: frozenset[str]
    """The tensors that it names."""
    sources: frozenset[str]
    """Those of them whose values it uses, and not only their shapes."""


def read_expectations(texts: Sequence[str], tensors: Sequence[TensorOption]) -> list[Expectation]:
    by_name = {tensor.name: tensor for tensor in tensors}
    expectations = [_read(text, by_name) for text in texts]
    outputs = [each.output.name for each in expectations]
    for name in outputs:
        if outputs.count(name) > 1:
            raise BadInput(f"--expect is given twice for {name}.")
    return expectations


def pure_outputs(expectations: Sequence[Expectation]) -> set[str]:
    """The tensors that are not read before their own --expect. After it, the name means its result."""
    read: set[str] = set()
    outputs = set()
    for expectation in expectations:
        read |= expectation.reads
        if expectation.output.name not in read:
            outputs.add(expectation.output.name)
    return outputs


def inputs_behind(expectations: Sequence[Expectation]) -> dict[str, frozenset[str]]:
    """For each output, the tensors on whose first contents it depends, also through earlier outputs."""
    found: dict[str, frozenset[str]] = {}
    for each in expectations:
        found[each.output.name] = frozenset().union(*(found.get(name, {name}) for name in each.sources))
    return found


def evaluate(
    expectations: Sequence[Expectation], contents: Mapping[str, Array], evaluator: Evaluator | None = None
) -> dict[str, Array]:
    """The values of each output. Floats are computed in float64, and integers in int64.

    They are like assignments: after its own --expect, an output's name means what is expected of it.
    """
    evaluator, known, results = evaluator or Evaluator(), dict(contents), {}
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # such as for the mean of an empty slice
        for expectation in expectations:
            name = expectation.output.name
            results[name] = _evaluate(expectation, known, evaluator)
            known[name] = evaluator.store(name, results[name])
    return results


def widened(values: Array) -> Array:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return values.astype(np.int64 if values.dtype.kind in "biu" else np.float64)


def _evaluate(expectation: Expectation, tensors: Mapping[str, Array], evaluator: Evaluator) -> Array:
    scope = {**_SCOPE, **{name: widened(tensors[name]) for name in expectation.reads}}
    scope |= {"__apply": evaluator.apply, "__places": expectation.places, "__operator": operator}
    scope |= {"__index": np.s_, "__builtins__": {"__import__": __import__}}  # numpy imports lazily
    try:
        values = np.asarray(eval(expectation.code, scope))
    except (Exception, SystemExit) as error:  # whatever numpy makes of the user's expression
        shapes = ", ".join(f"{name} is {list(tensors[name].shape)}" for name in sorted(expectation.reads))
        problem = f"fails with {type(error).__name__}: {str(error).rstrip('. ')}."
        raise _wrong(expectation.text, f"{problem} {shapes}." if shapes else problem) from None
    output = expectation.output
    if not np.can_cast(values.dtype, np.longdouble):
        raise _wrong(expectation.text, f"gives {values.dtype} values, which are not real numbers.")
    if values.shape not in (output.shape, ()):
        problem = f"gives the shape {list(values.shape)}, but {output.name} is {list(output.shape)}."
        raise _wrong(expectation.text, problem)
    return np.broadcast_to(widened(values), output.shape)


def _read(text: str, tensors: Mapping[str, TensorOption]) -> Expectation:
    parts = re.fullmatch(r"\s*(\w+)\s*=(?!=)(.*\S.*)", text, re.DOTALL)
    if not parts or len(text) > _MAX_CHARACTERS:
        raise _wrong(
            text, f"is not OUT = expression, as in 'C = A @ B', within {_MAX_CHARACTERS:,} characters."
        )
    source = f"({parts[2].strip().removesuffix(';')}\n)"
    try:
        tree, written = ast.parse(source, mode="eval"), ast.parse(source, mode="eval")  # one gets rewritten
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _wrong(text, f"is not a Python expression: {getattr(error, 'msg', error)}.") from None
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
    own |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    used = {node.id for node in names}
    unknown = sorted(used - own - tensors.keys() - _SCOPE.keys())
    if parts[1] not in tensors or unknown:
        name = unknown[0] if parts[1] in tensors else parts[1]
        known = f"The tensors are {', '.join(tensors)}." if tensors else "Declare it with --tensor."
        functions = " For functions, use np, softmax or erf." if parts[1] in tensors else ""
        raise _wrong(text, f"uses {name}, which is no tensor. {known}{functions}")
    reads = frozenset(used & tensors.keys())
    try:
        rewriter = _Rewriter(tree, reads, own)
        sources = rewriter.sources_of(tree)
        code = compile(ast.fix_missing_locations(rewriter.visit(tree)), "--expect", "eval")
    except RecursionError:
        raise _wrong(text, "has too many operations.") from None
    except SyntaxError as error:  # such as a yield, which only the compiler refuses
        raise _wrong(text, f"is not a Python expression: {error.msg}.") from None
    return Expectation(
        " ".join(text.split()), tensors[parts[1]], written, code, rewriter.places, reads, sources
    )


def _wrong(text: str, problem: str) -> BadInput:
    return BadInput(f"--expect {text!r:.120} {problem}")


class _Rewriter(ast.NodeTransformer):
    """Turns each operator, call and subscript into a call of `Evaluator.apply`."""

    def __init__(self, tree: ast.Expression, tensors: frozenset[str], variables: set[str]) -> None:
        self.places: list[Place] = []
        constants = [each.value for each in ast.walk(tree) if isinstance(each, ast.Constant)]
        self._fractions = {round(each, 12) for each in constants if isinstance(each, float) and each < 1}
        self._angles, self._scores = _within(tree, "sin", "cos"), _within(tree, "softmax")
        self._sources = {name: frozenset([name]) for name in tensors}
        # A lambda's argument could be anything. Other variables get their values in plain sight.
        self._sources |= dict.fromkeys(variables, tensors)
        for node in ast.walk(tree):
            if isinstance(node, ast.NamedExpr | ast.comprehension):
                sources = self.sources_of(node.value if isinstance(node, ast.NamedExpr) else node.iter)
                names = [each.id for each in ast.walk(node.target) if isinstance(each, ast.Name)]
                self._sources |= dict.fromkeys(names, sources)

    def sources_of(self, node: ast.AST) -> frozenset[str]:
        if isinstance(node, ast.Name):
            return self._sources.get(node.id, frozenset())
        if name_of(node) in _ONLY_OF_THE_SHAPE:
            children: list[ast.AST] = [*node.args[1:], *node.keywords] if isinstance(node, ast.Call) else []
        else:
            children = list(ast.iter_child_nodes(node))
        return frozenset().union(*map(self.sources_of, children))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._applied(node, _operator(_OPERATORS[type(node.op)]), [node.left, node.right])

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        """Beside 0.999, a kernel may compute 0.001 as 1 - 0.999, which loses digits."""
        number = node.value
        if isinstance(number, float) and 0 < number < 0.5 and round(1 - number, 12) in self._fractions:
            return self._applied(node, _operator("sub"), [ast.Constant(1), ast.Constant(1 - number)])
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 or type(node.ops[0]) not in _OPERATORS:
            return self.generic_visit(node)
        return self._applied(node, _operator(_OPERATORS[type(node.ops[0])]), [node.left, *node.comparators])

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == "__index":
            return self.generic_visit(node)
        index = ast.Subscript(ast.Name("__index", ast.Load()), node.slice, ast.Load())  # np.s_, as a value
        return self._applied(node, _operator("getitem"), [node.value, index])

    def visit_Call(self, node: ast.Call) -> ast.expr:
        return self._applied(node, node.func, node.args, node.keywords)

    def _applied(
        self,
        node: ast.expr,
        function: ast.expr,
        arguments: Sequence[ast.expr],
        keywords: Sequence[ast.keyword] = (),
    ) -> ast.expr:
        place = ast.Subscript(ast.Name("__places", ast.Load()), ast.Constant(len(self.places)), ast.Load())
        is_angle, is_score = node in self._angles, node in self._scores
        self.places.append(Place(self.sources_of(node), _is_logistic(node), is_angle, is_score))
        visited = [self.visit(each) for each in (function, *arguments)]
        return ast.Call(ast.Name("__apply", ast.Load()), [place, *visited], list(map(self.visit, keywords)))


def _operator(name: str) -> ast.expr:
    return ast.Attribute(ast.Name("__operator", ast.Load()), name, ast.Load())


def name_of(node: ast.AST) -> str:
    """Of an attribute, or of the function that a call calls."""
    if isinstance(node, ast.Call):
        return node.func.id if isinstance(node.func, ast.Name) else name_of(node.func)
    return node.attr if isinstance(node, ast.Attribute) else ""


def _within(tree: ast.AST, *functions: str) -> set[ast.AST]:
    """All parts of the arguments of these."""
    calls = [each for each in ast.walk(tree) if isinstance(each, ast.Call) and name_of(each) in functions]
    return {node for call in calls for argument in call.args for node in ast.walk(argument)}


def _is_logistic(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(op=ast.Div(), right=ast.BinOp(op=ast.Add(), left=left, right=right)):
            return "exp" in (name_of(left), name_of(right))
    return False
