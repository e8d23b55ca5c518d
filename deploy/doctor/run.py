"""Every check, in the order that a user would fix them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from deploy.doctor import system
from deploy.doctor.finding import Finding


def examine(
    bundle_path: Path | None, *, self_test: bool = False, root: Path = Path("/")
) -> Iterator[Finding]:
    yield from system.board(root)
    if broken := system.broken_opencv():
        yield broken
        return

    from deploy.doctor import gpu
    from sdk.bundle import Bundle
    from sdk.errors import LivenessError

    yield from gpu.libraries(expected=system.is_jetson(root))
    yield system.opencv(root)
    yield from system.cameras(root)
    topic = "Model"
    try:
        bundle = Bundle.load(bundle_path)
        yield Finding(topic, "ok", f"{bundle.model_id}, {bundle.precision.upper()}")
        yield from gpu.engines(bundle)
        if self_test:
            topic = "Self-test"
            yield from gpu.self_test(bundle)
    except LivenessError as error:
        yield Finding(topic, "problem", str(error))
