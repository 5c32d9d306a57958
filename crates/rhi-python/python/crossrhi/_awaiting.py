"""Awaiting a fence in asyncio. One thread serves every fence and every loop."""

import asyncio
import contextlib
import functools
import threading

from ._native import Fence, Watcher


@functools.cache
def _watcher() -> Watcher:
    def serve() -> None:
        while True:
            # The loop that waited may have been closed.
            with contextlib.suppress(RuntimeError):
                watcher.take()()

    watcher = Watcher()
    threading.Thread(target=serve, name="crossrhi-fences", daemon=True).start()
    return watcher


async def ended(fence: Fence) -> None:
    while not fence.done:
        woken = asyncio.Event()
        wake = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, woken.set)
        watch = _watcher().watch(fence, wake)
        await woken.wait()
        del watch
    fence.wait()
