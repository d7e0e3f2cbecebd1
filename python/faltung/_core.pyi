from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ._machine import Info

__version__: str
MAX_RANK: int
MAX_THREADS: int

class Candidate:
    @property
    def algorithm(self) -> str: ...
    @property
    def detail(self) -> str: ...
    @property
    def cycles(self) -> float: ...
    @property
    def flops(self) -> float: ...
    @property
    def seconds(self) -> float | None: ...
    @property
    def workspace_bytes(self) -> int: ...

class Explanation:
    @property
    def algorithm(self) -> str: ...
    @property
    def workspace_bytes(self) -> int: ...
    @property
    def threads(self) -> int: ...
    @property
    def tuned(self) -> bool: ...
    @property
    def candidates(self) -> list[Candidate]: ...

class Conv2dOptions:
    def __init__(
        self,
        stride: Sequence[int],
        padding: Sequence[int] | str,
        dilation: Sequence[int],
        groups: int,
        border: str,
        algorithm: str,
        precision: str,
        tune: bool,
        threads: int,
        max_workspace: int | None,
        fitted: bool = False,
        transposed: bool = False,
    ) -> None: ...
    def leave_rank_to_shapes(self) -> None: ...
    @property
    def rank(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def stages_well(self) -> bool: ...
    @property
    def tune(self) -> bool: ...

class Axis:
    stride: int
    pad_before: int
    pad_after: int
    outputs: int
    inner_terms: int
    def __init__(self, input: int, kernel: int, options: Conv2dOptions, which: int, /) -> None: ...
    def span(self, outputs: int, /) -> int: ...
    def position(self, output: int, tap: int, /) -> int: ...

class GrayOptions:
    def __init__(
        self, weights: Sequence[float] | str, order: str, threads: int, channel_axis: int
    ) -> None: ...

class View:
    def __init__(
        self,
        address: int,
        dtype: str,
        shape: Sequence[int],
        strides: Sequence[int],
        cuda_device: int | None,
    ) -> None: ...

class Plan:
    def __init__(
        self, input: View, weight: View, out: View | None, options: Conv2dOptions
    ) -> None: ...
    @property
    def workspace_bytes(self) -> int: ...
    def explain(self) -> Explanation: ...
    def run(
        self, input: View, weight: View, bias: View | None, out: View, workspace: View, stream: int
    ) -> None: ...

class Filter:
    def __init__(
        self, weight: NDArray[Any], bias: NDArray[Any] | None, options: Conv2dOptions
    ) -> None: ...
    def output(self, input: NDArray[Any]) -> tuple[list[int], bool]: ...
    def run(self, input: NDArray[Any], out: NDArray[Any]) -> None: ...

class ResultCache:
    def __init__(self, max_bytes: int) -> None: ...
    @property
    def hits(self) -> int: ...
    @property
    def misses(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    def clear(self) -> None: ...
    def conv(
        self,
        input: NDArray[Any],
        weight: NDArray[Any],
        bias: NDArray[Any] | None,
        out: NDArray[Any],
        options: Conv2dOptions,
    ) -> None: ...

def tuning_file() -> str: ...
def conv_output(
    input: NDArray[Any], weight: NDArray[Any], options: Conv2dOptions
) -> tuple[list[int], bool]: ...
def conv(
    input: NDArray[Any],
    weight: NDArray[Any],
    bias: NDArray[Any] | None,
    out: NDArray[Any],
    options: Conv2dOptions,
) -> None: ...
def has_plain_taps(kernel: NDArray[Any]) -> bool: ...
def filter_shortcut(
    input: NDArray[Any],
    kernel: NDArray[Any],
    border: str,
    flip: bool,
    high_precision: bool,
    dtype: Any,
    empty: Any,
    /,
) -> NDArray[Any] | None: ...
def conv2d_shortcut(
    input: NDArray[Any],
    weight: Any,
    bias: Any,
    settings: tuple[Any, ...],
    dtype: Any,
    empty: Any,
    recycle: Any,
) -> NDArray[Any] | None: ...
def conv_on_openmp(
    input: NDArray[Any],
    weight: NDArray[Any],
    bias: NDArray[Any] | None,
    out: NDArray[Any],
    options: Conv2dOptions,
    gomp_parallel: int,
) -> None: ...
def explain(
    input: NDArray[Any], weight: NDArray[Any], out: NDArray[Any] | None, options: Conv2dOptions
) -> Explanation: ...
def gray_shape(image: NDArray[Any], channel_axis: int) -> list[int]: ...
def rgb_to_gray(image: NDArray[Any], out: NDArray[Any], options: GrayOptions) -> None: ...
def view_output(
    input: View, weight: View, options: Conv2dOptions
) -> tuple[list[int], list[int]]: ...
def view_gray_output(image: View, options: GrayOptions) -> tuple[list[int], list[int]]: ...
def view_to_gray(image: View, out: View, options: GrayOptions, stream: int) -> None: ...
def set_threads(count: int) -> None: ...
def info() -> Info: ...
def measure_limits(threads: int) -> tuple[float, float]: ...
def rank_of(weight: Sequence[int], /) -> int: ...
def check_bias(bias: Sequence[int], weight: Sequence[int], options: Conv2dOptions, /) -> None: ...
def convolve(
    input: NDArray[Any], kernel: Any, target: Any, allocate: Any, **options: Any
) -> NDArray[Any]: ...
def match_template(
    image: NDArray[Any],
    template: NDArray[Any],
    out: NDArray[Any],
    score: int,
    normalised: bool,
    has_channels: bool,
    /,
) -> None: ...
def richardson_lucy(
    image: NDArray[Any], psf: NDArray[Any], out: NDArray[Any], iterations: int, least: float, /
) -> None: ...
def convolve_shape(
    input: Sequence[int], kernel: Sequence[int], axes: Sequence[int], mode: str, /
) -> list[int]: ...
def in_exact_range(input: NDArray[Any], kernel: NDArray[Any], fill: float, /) -> bool: ...
