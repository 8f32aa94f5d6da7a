"""What a benchmark finds."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Timing:
    name: str
    seconds: float | None  # of a call in the steady state; None for a peer that is not here
    warm_process: float | None = None  # of a whole process that makes one call
    cold_process: float | None = None  # the same with nothing stored
    device: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    first_calls: dict[str, float] = field(default_factory=dict)  # in those processes, by their name
    form: str = ""  # which of its ways to do the work was the fastest

    @property
    def title(self) -> str:
        return f"{self.name}, {self.form}" if self.form else self.name


@dataclass
class Row:
    work: str
    result: str
    target: str = ""
    met: bool | None = None
    details: dict[str, Any] = field(default_factory=dict)
    own: Timing | None = None
    peer: Timing | None = None
    limit: float | None = None  # the least seconds that the machine's ceilings allow
    benchmark: str = ""
    cells: dict[str, str] = field(default_factory=dict)  # further figures for the manual, by their column

    @property
    def ratio(self) -> float | None:
        """How many times as fast as its peer."""
        if self.own and self.own.seconds and self.peer and self.peer.seconds:
            return self.peer.seconds / self.own.seconds
        return None


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if seconds >= 0.9995 * scale:
            return f"{seconds / scale:#.3g}".rstrip(".") + f" {unit}" if seconds < 999 else f"{seconds:.0f} s"
    return f"{seconds * 1e6:.{1 if seconds < 99.95e-6 else 0}f} us"


def factor(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}x"


def versus(
    work: str, own: Timing, peer: Timing, target: float | None = None, limit: float | None = None
) -> Row:
    """The target is the least that shunt's speed over the peer's should be."""
    row = Row(work, "", own=own, peer=peer, limit=limit)
    time = duration(own.seconds or 0) + (f" on {own.device}" if own.device else "")
    if row.ratio is None:
        row.result = f"{time}; {peer.name} skipped: it is not here, or does not start"
        return row
    row.result = f"{row.ratio:.2f}x {peer.title}: {time} against {duration(peer.seconds or 0)}"
    if target:
        row.target, row.met = f"{target}x", row.ratio >= target
    return row


def against(
    work: str,
    own: dict[str, Any],
    peer_name: str,
    other: dict[str, Any] | None,
    target: float | None,
    limit: float | None = None,
) -> Row:
    """The same for two results that have a median."""
    peer = Timing(peer_name, None)
    if other:
        peer = Timing(peer_name, other["median"], details=other, form=other.get("form", ""))
    return versus(work, Timing("shunt", own["median"], details=own), peer, target, limit)
