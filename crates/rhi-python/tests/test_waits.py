"""Waiting: threads, Ctrl-C, asyncio, fork and exit."""

import asyncio
import multiprocessing
import subprocess
import sys
import threading

import crossrhi
import numpy as np
import pytest


def behind(gate):
    commands = gate.device.command_list()
    commands.copy(gate.result[:1], gate.result[1:2])
    return commands


def fill_the_stream(gate):
    commands = behind(gate)
    for _ in range(2000):
        commands.submit()


def read_a_mirror(gate):
    mirror = crossrhi.Mirror(np.zeros(gate.result.shape, "f4"))
    mirror.overwrite(gate.device).copy_from(gate.result)
    mirror.numpy()


WAITS = {
    "fence": lambda gate: behind(gate).submit().wait(),
    "array": lambda gate: gate.result.wait(),
    "device": lambda gate: gate.device.wait_idle(),
    "readback": lambda gate: gate.result.numpy(),
    "upload": lambda gate: gate.result[1:].copy_from(np.ones((1 << 16) - 1, "f4")).wait(),
    "copy": lambda gate: gate.result.to(crossrhi.open("cpu+staged")).numpy(),
    "full stream": fill_the_stream,
    "mirror": read_a_mirror,
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_answers_ctrl_c_and_releases_the_gil(gate, wait):
    gate.interrupt(lambda: WAITS[wait](gate))
    # That thread needs the GIL.
    threading.Thread(target=gate.open, args=[0.1]).start()
    WAITS[wait](gate)
    assert gate.result.numpy()[0] == 7


def test_a_timeout_leaves_the_work_running(gate):
    fence = behind(gate).submit()
    with pytest.raises(TimeoutError):
        fence.wait(0.01)
    with pytest.raises(ValueError, match="not -1"):
        fence.wait(-1)
    assert not fence.done
    gate.open()
    fence.wait()
    assert gate.result.numpy()[1] == 7


def test_many_fences_are_awaited_while_the_loop_runs(gate):
    fences = [behind(gate).submit() for _ in range(500)]

    async def give_up():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(fences[0], 0.01)

    async def finish():
        asyncio.get_running_loop().call_later(0.05, gate.open)
        await asyncio.gather(*fences)

    asyncio.run(give_up())
    asyncio.run(finish())
    assert all(fence.done for fence in fences)


def test_a_fence_is_awaited_on_every_device(device, increment):
    values = device.zeros(64, "f4")

    async def run():
        for _ in range(5):
            await increment(values)

    asyncio.run(run())
    assert set(values.numpy()) == {5}


def use_in_child(call):
    return INHERITED[call]()


INHERITED = {}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_gets_a_clear_error(cpu, increment):
    values = cpu.zeros(4, "f4")
    INHERITED.update(
        open=crossrhi.open,
        adapters=crossrhi.adapters,
        read=values.numpy,
        allocate=lambda: cpu.array([1]),
        dispatch=lambda: increment(values),
        view=lambda: np.from_dlpack(values),
        wait=increment(values).wait,
    )
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for call in INHERITED:
            with pytest.raises(crossrhi.InvalidUsageError, match=r"fork.*spawn"):
                pool.apply_async(use_in_child, [call]).get(60)
    assert set(values.numpy()) == {1}


def test_a_program_exits_with_its_own_status_while_work_runs(device):
    program = f"""if True:
        import crossrhi, numpy, sys
        a = crossrhi.open({device.selector!r}).array(numpy.ones(1 << 18))
        view, copies = numpy.from_dlpack(a.to(a.device, memory="shared")), [a.to(a.device) for _ in range(8)]
        sys.exit(7)"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (7, "")
