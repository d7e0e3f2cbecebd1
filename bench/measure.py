"""Times one contender on one workload and checks its output. Runs in a child of run.py.

Each line of its input asks for a turn of that many seconds, and is answered with a line of JSON.
"""

import json
import resource
import sys
import time
from typing import Any

import numpy as np

import workloads
from contenders import Entry, contenders
from workloads import GRAY_WEIGHTS, Array, Conv, Gray

SAMPLES = 200
LEAST_REPEATS = 3
MOST_REPEATS = 400
LONG_CALL = 2.0  # Seconds. Beside that, starting up is nothing, and one call is a turn.

# Of the output's rms. Wide enough for a long float32 sum and for OpenCV's own gray weights; a
# wrong tap or anchor is far outside it.
TOLERANCE = 1e-3


def refill(work: Conv | Gray, inputs: list[Array], rng: np.random.Generator) -> None:
    for array in filter(lambda array: array.flags.writeable, inputs):
        dense = array.ravel(order="K")
        if isinstance(work, Gray):
            rng.random(out=dense, dtype=dense.dtype)
        else:
            rng.standard_normal(out=dense, dtype=dense.dtype)
    if isinstance(work, Conv) and work.kernel == "gaussian" and inputs[1].flags.writeable:
        inputs[1][...] = np.outer(*work.gaussians())


def truth(work: Conv | Gray, inputs: list[Array], at: tuple[int, ...]) -> float:
    """One output, as a float64 direct sum."""
    if isinstance(work, Gray):
        return float(inputs[0][at].astype(np.float64) @ GRAY_WEIGHTS)
    image, weight = inputs
    item, channel, row, column = at
    first = channel // (work.out_channels // work.groups) * weight.shape[1]
    rows = row * work.stride - work.pads[0] + np.arange(work.kernel_h)
    columns = column * work.stride - work.pads[1] + np.arange(work.kernel_w)
    live_rows = (rows >= 0) & (rows < work.height)
    live_columns = (columns >= 0) & (columns < work.width)
    window = image[
        item, first : first + weight.shape[1], rows[live_rows, None], columns[live_columns]
    ]
    taps = weight[channel][:, live_rows][:, :, live_columns]
    # The fancy indices of `window` come first.
    return float(np.sum(np.moveaxis(window, -1, 0).astype(np.float64) * taps))


def relative_error(
    work: Conv | Gray, inputs: list[Array], output: Array, rng: np.random.Generator
) -> float:
    """The largest error in a random sample, over the sample's rms."""
    shape = work.output_shape if isinstance(work, Conv) else (work.side, work.side)
    if output.shape != shape:
        raise ValueError(f"the output has shape {output.shape}, not {shape}")
    places = [tuple(int(i) for i in rng.integers(shape)) for _ in range(SAMPLES)]
    expected = np.array([truth(work, inputs, at) for at in places])
    got = np.array([output[at] for at in places])
    return float(np.abs(got - expected).max() / np.sqrt(np.mean(expected**2)))


def take_turn(work: Conv | Gray, entry: Entry, seconds: float) -> dict[str, Any]:
    rng = np.random.default_rng()
    output = None
    times: list[float] = []

    def enough() -> bool:
        if min(times) > LONG_CALL or len(times) == MOST_REPEATS:
            return True
        return len(times) >= LEAST_REPEATS and time.perf_counter() > deadline

    deadline = time.perf_counter() + seconds
    while not times or not enough():
        del output
        refill(work, entry.inputs, rng)
        start = time.perf_counter()
        output = entry.call()
        times.append(time.perf_counter() - start)
    error = relative_error(work, entry.inputs, np.asarray(output), rng)
    return {"seconds": min(times), "error": error, "right": error <= TOLERANCE}


def main() -> None:
    name, contender, threads, memory = sys.argv[1:]
    # RLIMIT_AS would also count the gigabytes of libraries that PyTorch maps.
    resource.setrlimit(resource.RLIMIT_DATA, (int(memory), int(memory)))
    work = next(each for each in workloads.load() if each.name == name)
    entry = contenders(work, int(memory))[contender](int(threads))
    for line in sys.stdin:
        print(json.dumps(take_turn(work, entry, float(line))), flush=True)


if __name__ == "__main__":
    main()
