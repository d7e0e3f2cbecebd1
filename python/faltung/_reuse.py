"""Objects that keep something between calls: a weight's transform, or whole results."""

from typing import Any

import numpy as np

from . import _conv, _core, _cuda, _options
from ._conv import Algorithm, Border, Precision
from ._options import Padding, PerAxis


def _own_copy(label: str, value: Any) -> Any:
    if _cuda.holds(value):
        return _cuda.copy_of(label, value)
    return _conv.real_array(label, value).copy()


class Filter:
    """One weight, applied to many inputs. The arguments are `conv2d`'s, and so are the results.

    The weight and the bias are copied, so later changes to them have no effect. The weight's
    transform is kept for the last few input shapes, where that pays.

    The shapes say how many axes are convolved, as for `explain`, unless `rank` does.
    """

    def __init__(
        self,
        weight: Any,
        bias: Any = None,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        *,
        border: Border = "zeros",
        algorithm: Algorithm = "auto",
        precision: Precision = "auto",
        tune: bool = False,
        threads: int | None = None,
        max_workspace: int | None = None,
        rank: int | None = None,
    ) -> None:
        rank = _conv.rank_for("Filter", rank, weight, bias, (stride, padding, dilation))
        name = f"conv{max(1, rank)}d"
        if bias is not None and not isinstance(bias, (int, float)):
            bias = _own_copy(f"{name}: bias", bias)
        geometry = stride, padding, dilation, groups, border
        choices = algorithm, precision, tune, threads, max_workspace
        settings = _conv.settings(max(1, rank), *geometry, *choices)
        self.__setstate__((_own_copy(f"{name}: weight", weight), bias, settings, rank))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._weight, self._bias, self._settings, self._rank

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._weight, self._bias, self._settings, *rank = state
        self._rank: int = rank[0] if rank else 2  # Older pickles have none.
        self._options = _conv.options_for(self._rank, self._settings)
        self._by_type: dict[np.dtype[Any], _core.Filter] = {}
        if not _cuda.holds(self._weight):
            self._for_type(_conv.result_type(self._weight))  # A bad weight is refused now.

    def _for_type(self, dtype: np.dtype[Any]) -> _core.Filter:
        if dtype not in self._by_type:
            kernel, offsets = _conv.parameters(self._options.name, self._weight, self._bias, dtype)
            self._by_type[dtype] = _core.Filter(kernel, offsets, self._options)
        return self._by_type[dtype]

    def __call__(self, input: Any, out: Any = None) -> Any:
        if _cuda.holds(input):
            return _cuda.conv(input, self._weight, self._bias, out, self._options)
        options = self._options
        image = _conv.input_array(_conv.real_array(f"{options.name}: input", input), options)
        dtype = _conv.result_type(image)
        core = self._for_type(dtype)
        return _conv.produce(
            input, out, core.output(image), dtype, options, lambda target: core.run(image, target)
        )


def _cached(
    rank: int,
    self: "ResultCache",
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    border: Border = "zeros",
    out: Any = None,
    algorithm: Algorithm = "auto",
    precision: Precision = "auto",
    tune: bool = False,
    threads: int | None = None,
    max_workspace: int | None = None,
) -> Any:
    geometry = stride, padding, dilation, groups, border
    choices = algorithm, precision, tune, threads, max_workspace
    options = _core.Conv2dOptions(*_conv.settings(rank, *geometry, *choices))
    if _cuda.holds(input):
        result = _cuda.conv(input, weight, bias, out, options)
        self._cuda_calls += 1
        return result
    return _conv.on_cpu(self._core.conv, input, weight, bias, out, options)


class ResultCache:
    """Answers repeated calls from memory, after comparing every byte with its own copies.

    `max_bytes` covers those copies and the results. The least recently used go first. CUDA arrays
    always miss: comparing them would mean waiting.
    """

    def __init__(self, max_bytes: int = 1 << 30) -> None:
        limit = _options.byte_count("ResultCache: max_bytes", max_bytes)
        if limit is None:
            raise TypeError("ResultCache: max_bytes must be an integer, not None")
        self._core = _core.ResultCache(limit)
        self._cuda_calls = 0

    @property
    def hits(self) -> int:
        return self._core.hits

    @property
    def misses(self) -> int:
        return self._core.misses + self._cuda_calls

    @property
    def bytes(self) -> int:
        """The memory in use."""
        return self._core.bytes

    def clear(self) -> None:
        """Forget the results, but not the counts."""
        self._core.clear()

    conv1d = _conv.of_rank(1, _cached, "As `faltung.conv1d`.")
    conv2d = _conv.of_rank(2, _cached, "As `faltung.conv2d`.")
    conv3d = _conv.of_rank(3, _cached, "As `faltung.conv3d`.")
