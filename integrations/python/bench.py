"""Prints the CPU time of a decorated call and of a bare span, at the median.

python bench.py [CALLS]

Both end in Counterfoil's exporter, which sends to a real server between the timed rounds.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable

import counterfoil
from counterfoil.testing import Server

ROUND = 200


def get_price(sku: str, quantity: int) -> dict[str, object]:
    return {"sku": sku, "amount": 39.9 * quantity, "currency": "EUR"}


def measure(call: Callable[[str, int], object]) -> float:
    with counterfoil.decision("pricing"):
        start = time.thread_time_ns()
        for quantity in range(ROUND):
            call("kettle", quantity)
        spent = time.thread_time_ns() - start
    if not counterfoil.flush(60):
        sys.exit("the server did not take the spans")
    return spent / ROUND


def main() -> None:
    rounds = max(1, int(sys.argv[1] if sys.argv[1:] else 20_000) // ROUND)
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        tracer = counterfoil.instrument(url=server.url, endpoint=server.endpoint, token=server.token).get_tracer(
            "bench"
        )

        def bare(sku: str, quantity: int) -> object:
            with tracer.start_as_current_span("get_price"):
                return get_price(sku, quantity)

        decorated = counterfoil.tool(effect="read", reads=["shop.prices"])(get_price)
        figures, floors = zip(*[(measure(decorated), measure(bare)) for _ in range(rounds)], strict=True)
    print(f"{statistics.median(figures):.0f} ns/op {statistics.median(floors):.0f} floor-ns/op")


if __name__ == "__main__":
    main()
