"""Decoding a video file while its earlier frames are being judged."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from sdk import Camera, Frame

# Handing frames over a few at a time spares the two threads most of their waiting.
_BATCH_FRAMES = 4


class ReadAheadCamera(Camera):
    """A live source has a reading thread already; this gives a file one too."""

    def __init__(self, source: str, *, timeout_s: float) -> None:
        self._decoder = ThreadPoolExecutor(1)
        self._ready: deque[Frame] = deque()
        self._coming: deque[Future[list[Frame]]] = deque()
        super().__init__(source, timeout_s=timeout_s)
        if not self.is_live:
            self._coming.extend(self._decoder.submit(self._decode) for _ in range(2))

    @property
    def ended(self) -> bool:
        return super().ended and not (self._ready or self._coming)

    def read(self, timeout_s: float | None = None) -> Frame | None:
        if self.is_live:
            return super().read(timeout_s)
        while self._coming and not self._ready:
            self._ready.extend(self._coming.popleft().result())
            if self._ready:
                self._coming.append(self._decoder.submit(self._decode))
        return self._ready.popleft() if self._ready else None

    def close(self) -> None:
        self._decoder.shutdown(cancel_futures=True)
        self._ready.clear()
        self._coming.clear()
        super().close()

    def _decode(self) -> list[Frame]:
        read = super().read
        return [frame for _ in range(_BATCH_FRAMES) if (frame := read())]
