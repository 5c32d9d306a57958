"""The Python side of the benchmark: `jobs.py LIBRARY DEVICE WGSL`.

It reads a job's name from each line, runs and checks that, and answers with its nanoseconds.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

COUNT = (64 << 20) // 4
CALLS = 1000

# A job is timed, and returns what to call for its result.
Jobs = dict[str, Callable[[], Callable[[], Any]]]


def ours(selector: str, wgsl: str, data: Any) -> Jobs:
    import crossrhi

    device = crossrhi.open(selector)
    kernel, commands = device.compile(wgsl), device.command_list()
    array, out, count = device.array(data), np.empty_like(data), device.zeros(1, np.uint32)

    def counted() -> Any:
        commands.submit()
        commands.clear()
        assert count.numpy()[0] == CALLS
        count.copy_from([0])
        return data

    def call() -> Callable[[], Any]:
        for _ in range(CALLS):
            kernel(count, groups=(1, 1, 1), constants=1)
        return counted

    def record() -> Callable[[], Any]:
        for _ in range(CALLS):
            commands.dispatch(kernel, count, groups=(1, 1, 1), constants=1)
        return counted

    def new() -> Callable[[], Any]:
        made = device.array(data)
        made.wait()
        return made.numpy

    def upload() -> Callable[[], Any]:
        array.copy_from(data).wait()
        return array.numpy

    return {
        "call": call,
        "record": record,
        "new": new,
        "upload": upload,
        "fetch": lambda: array.numpy().view,
        "readback": lambda: array.numpy(out).view,
    }


def taichi(selector: str, _: str, data: Any) -> Jobs:
    import taichi as ti

    ti.init(arch=getattr(ti, selector), enable_fallback=False, offline_cache=False)
    array = ti.ndarray(ti.u32, COUNT)

    def upload() -> Callable[[], Any]:
        array.from_numpy(data)
        ti.sync()
        return array.to_numpy

    upload()
    return {"upload": upload, "fetch": lambda: array.to_numpy().view}


def main() -> None:
    library, selector, wgsl = sys.argv[1:]
    data = np.arange(COUNT, dtype=np.uint32)
    jobs = {"crossrhi": ours, "taichi": taichi}[library](selector, wgsl, data)
    for line in sys.stdin:
        start = time.perf_counter_ns()
        result = jobs[line.strip()]()
        took = time.perf_counter_ns() - start
        assert np.array_equal(result(), data)
        del result
        print("took", took, flush=True)


main()
