"""``torch.ao.quantization`` looks layers up by their exact class, so its tables learn ours."""

import copy
import functools
import sys
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

_CONVERSIONS = (
    "DEFAULT_STATIC_QUANT_MODULE_MAPPINGS",
    "DEFAULT_QAT_MODULE_MAPPINGS",
    "DEFAULT_REFERENCE_STATIC_QUANT_MODULE_MAPPINGS",
)


def _as(kind: type, layer: Any) -> Any:
    plain = copy.copy(layer)
    plain.__class__ = kind
    return plain


def _fuse(
    fuser: Any, kind: type, convert: Callable[..., Any], is_qat: bool, layer: Any, *others: Any
) -> Any:
    return convert(fuser(is_qat, _as(kind, layer), *others), tune=layer.tune)


def _from_float(target: Any, kind: type, layer: Any, *arguments: Any, **options: Any) -> Any:
    return target.from_float(_as(kind, layer), *arguments, **options)


def register(ours: Mapping[type, type], convert: Callable[..., Any]) -> None:
    """`ours` has our class for each of PyTorch's."""
    fusers = sys.modules.get("torch.ao.quantization.fuser_method_mappings")
    table = getattr(fusers, "_DEFAULT_OP_LIST_TO_FUSER_METHOD", {})
    for (kind, *others), fuser in [*table.items()]:
        if kind in ours:
            table[(ours[kind], *others)] = functools.partial(_fuse, fuser, kind, convert)
    for name in _CONVERSIONS:
        table = getattr(sys.modules.get("torch.ao.quantization.quantization_mappings"), name, {})
        for kind in ours.keys() & table.keys():
            maker = SimpleNamespace(from_float=functools.partial(_from_float, table[kind], kind))
            if hasattr(table[kind], "_IS_REFERENCE"):
                maker._IS_REFERENCE = table[kind]._IS_REFERENCE
            table[ours[kind]] = maker
