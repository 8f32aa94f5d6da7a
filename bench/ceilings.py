"""The least time that a piece of work could take, by what shunt has measured of this machine."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Work:
    """In double precision."""

    flops: float
    bytes_in: float
    bytes_out: float


# The fewest operations in n^3, and the bytes read and written in n^2.
ROUTINES = {
    "dgemm": (2, 16, 8),
    "zgemm": (8, 32, 16),
    "dsyrk": (1, 8, 4),
    "dtrsm": (1, 12, 8),
    "dgesv": (2 / 3, 8, 8),
    "dpotrf": (1 / 3, 4, 4),
    "dtrtrs": (1, 12, 8),
    "dpotri": (2 / 3, 4, 4),
    "dsygvd": (17 / 3, 8, 12),
    "dsytrf": (1 / 3, 4, 4),
    "dgeev": (26, 8, 8),
    "zheevr": (40 / 3, 8, 16),
    "zgesdd": (80 / 3, 16, 32),
    "dsyevd": (10 / 3, 4, 8),
    "dgesdd": (20 / 3, 8, 16),
    "sgesdd": (20 / 3, 4, 8),  # at the rate of float64, in which CUDA computes it
}


def routine(name: str, size: int) -> Work:
    flops, bytes_in, bytes_out = ROUTINES[name]
    return Work(flops * size**3, bytes_in * size**2, bytes_out * size**2)


def least_seconds(measured: dict[str, Any], work: Work) -> float:
    """With arithmetic at the rate of the device's best product, and every transfer overlapped."""
    products = [
        rate for rate in measured["rates"] if (rate["operation"], rate["dtype"]) == ("gemm", "float64")
    ]
    all_bytes = work.bytes_in + work.bytes_out
    times: list[float] = [
        min((work.flops * rate["seconds"] / rate["work"] for rate in products), default=float("inf")),
        all_bytes / measured["memory_bytes_per_second"],
    ]
    if link := measured.get("link"):
        up, down = link["upload_bytes_per_second"], link["download_bytes_per_second"]
        times += [work.bytes_in / up, work.bytes_out / down]
        times.append(all_bytes / max(up, down, link["both_bytes_per_second"]))
    return max(times)


class Ceilings:
    def __init__(self, devices: list[dict[str, Any]]) -> None:
        self.measured = {
            each["id"]: each["measured"] for each in devices if each["used"] and each["measured"]
        }

    def host_to_host(self, work: Work) -> float:
        """On the device that suits it best."""
        return min(least_seconds(measured, work) for measured in self.measured.values())

    def on_the_cpu(self, work: Work) -> float:
        return least_seconds(self.measured["cpu"], work)
