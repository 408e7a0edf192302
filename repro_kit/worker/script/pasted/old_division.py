"""Python 2's `/`, which rounds down between whole numbers. No translator can tell where that happens."""

import ast
import builtins
import copy
import numbers
import operator
from typing import Any


def with_old_division(tree: ast.Module) -> ast.Module:
    vars(builtins).update(_divide=_divide, _divide_in_place=_divide_in_place)
    return ast.fix_missing_locations(_Divisions().visit(tree))


class _Divisions(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div):
            return node
        return _call("_divide", node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Div):
            return node
        dividend = copy.deepcopy(node.target)
        dividend.ctx = ast.Load()
        quotient = _call("_divide_in_place", dividend, node.value)
        return ast.copy_location(ast.Assign([node.target], quotient), node)


def _call(name: str, dividend: ast.expr, divisor: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [dividend, divisor], []), dividend)


def _divide(dividend: Any, divisor: Any) -> Any:
    return dividend // divisor if _is_whole(dividend) and _is_whole(divisor) else dividend / divisor


def _divide_in_place(dividend: Any, divisor: Any) -> Any:
    divide: Any = operator.ifloordiv if _is_whole(dividend) and _is_whole(divisor) else operator.itruediv
    return divide(dividend, divisor)


def _is_whole(value: Any) -> bool:
    """NumPy's arrays followed Python's rule. MXNet's divide alike under both."""
    is_numpys = type(value).__module__ == "numpy"
    return isinstance(value, numbers.Integral) or (is_numpys and value.dtype.kind in "iub")
