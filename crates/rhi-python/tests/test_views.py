"""Memory that NumPy and an array share."""

import gc
import weakref

import crossrhi
import numpy as np
import pytest
from numpy.testing import assert_array_equal

COUNT = 1 << 12


def test_a_view_stays_in_step_with_kernels(device, increment):
    values = device.zeros(COUNT, "f4", memory="shared")
    increment(values)
    view = np.from_dlpack(values)
    for step in range(1, 4):
        assert set(view) == {11 * step - 10}
        view += 10
        assert increment(values).done
    assert np.shares_memory(view, np.asarray(values, copy=False))


def test_a_view_comes_after_the_work_that_writes_it(gate):
    gate.interrupt(lambda: np.from_dlpack(gate.result))
    gate.open()
    assert np.from_dlpack(gate.result)[0] == 7


def test_work_that_reads_a_viewed_array_has_read_it_on_return(device, cpu):
    source = cpu.array(np.ones(1 << 18, "f4"))
    view = np.from_dlpack(source)
    copy = source.to(device)
    view[:] = 2
    assert set(copy.numpy()) == {1}


def test_lists_and_mirrors_know_of_later_views(cpu):
    mirror, commands = crossrhi.Mirror(np.zeros(1 << 20, "f4")), cpu.command_list()
    commands.fill(mirror.write(cpu), 3)
    view = np.from_dlpack(mirror.read(cpu))
    assert commands.submit().done
    assert (view[-1], view.flags.writeable) == (3, False)


def test_a_view_keeps_its_memory_and_only_that_long():
    device = crossrhi.open("cpu")
    view, unused = np.from_dlpack(device.array(np.arange(COUNT))[1:]), device.zeros(COUNT, int).__dlpack__()
    device.array(np.zeros(COUNT, int))
    assert_array_equal(view, np.arange(1, COUNT))
    assert device.allocated_bytes >= 2 * 8 * COUNT
    del view, unused
    device.wait_idle()
    assert device.allocated_bytes == 0


def test_borrowed_memory_is_shared_and_given_back(cpu, increment):
    source = np.zeros(COUNT, "f4")
    values, watched = cpu.array(source, copy=False), weakref.ref(source)
    increment(values)
    assert set(source) == {1}
    del source
    assert set(values.numpy()) == {1}
    del values
    cpu.wait_idle()
    cpu.wait_idle()
    gc.collect()
    assert watched() is None


def test_read_only_memory_stays_read_only(cpu, increment):
    source = np.ones(COUNT, "f4")
    source.flags.writeable = False
    values = cpu.array(source, copy=False)
    view, copy = np.from_dlpack(values), np.from_dlpack(values, copy=True)
    assert (values.read_only, view.flags.writeable, copy.flags.writeable) == (True, False, True)
    assert (np.shares_memory(view, source), np.shares_memory(copy, source)) == (True, False)
    for write in lambda: increment(values), lambda: values[:1].copy_from([2]):
        with pytest.raises(crossrhi.InvalidUsageError, match="read-only"):
            write()
    with pytest.raises(BufferError, match="DLPack 1"):
        values.__dlpack__()


def test_memory_out_of_reach_is_copied_or_refused(device):
    values = device.array(np.arange(5))
    assert_array_equal(np.from_dlpack(values, device="cpu"), np.arange(5))
    if device.selector.endswith("+staged") or device.adapter.kind == "discrete":
        with pytest.raises(BufferError, match="without a copy"):
            np.from_dlpack(values, device="cpu", copy=False)
    else:
        np.from_dlpack(values, copy=False)[0] = 9
        assert values.numpy()[0] == 9


def test_an_empty_array_has_a_view(device):
    assert np.from_dlpack(device.zeros((2, 0), "f4"), device="cpu", copy=False).shape == (2, 0)
