"""Feeding the detector's worker threads from an asyncio iterator."""

from __future__ import annotations

import asyncio
import concurrent.futures
import threading
from collections.abc import AsyncIterable

from sdk.frames import Frame, stamped
from sdk.preprocess import Image


class AsyncSource:
    """Made on the event loop, and read from a worker thread."""

    def __init__(self, frames: AsyncIterable[Image | Frame]) -> None:
        self._frames, self._loop = aiter(frames), asyncio.get_running_loop()
        self._pending: concurrent.futures.Future[Frame | None] | None = None
        self._lock = threading.Lock()
        self.ended = False

    def read(self, timeout_s: float | None = None) -> Frame | None:
        with self._lock:
            if self.ended:
                return None
            pending = self._pending or asyncio.run_coroutine_threadsafe(self._next(), self._loop)
            self._pending = pending
        if not concurrent.futures.wait([pending], timeout_s).done or pending.cancelled():
            return None
        self._pending = None
        return pending.result()

    def close(self) -> None:
        with self._lock:
            self.ended = True
            if self._pending:
                self._pending.cancel()

    async def _next(self) -> Frame | None:
        async for item in self._frames:
            return stamped(item)
        self.ended = True
        return None
