"""Times the SDK beside bare grpcio calls to one private plane. Run it as `check bench`."""

import asyncio
import random
import statistics
import time
import uuid
from collections.abc import Awaitable, Callable

import grpc

import fleetward
from fleetward._proto.event_pb2 import Event, Json, Lineage
from fleetward._proto.gateway_pb2 import AcknowledgeRequest, CheckRequest, CheckResponse

CHECKS, EMITS, WARM_UP = 1000, 20_000, 100
CHECK, ACKNOWLEDGE = "/fleetward.v1.Gateway/Check", "/fleetward.v1.Gateway/Acknowledge"
OPTIONS = [("grpc.enable_http_proxy", 0)]
RESULT = {"order": 7, "status": "paid", "note": "x" * 150}

Metadata = tuple[tuple[str, str], ...]


def bare_checks() -> list[bytes]:
    """Written beforehand, so that a bare call pays for nothing but gRPC and the server."""
    run = str(uuid.uuid4())
    common = Event(agent="bench", run=run, tool="lookup", lineage=Lineage())
    requests = [CheckRequest(event=common) for _ in range(WARM_UP + CHECKS)]
    for order, request in enumerate(requests):
        request.event.MergeFrom(Event(id=str(order), args=Json(text=f'{{"order":{order}}}')))
    return [request.SerializeToString() for request in requests]


async def medians(*calls: Callable[[int], object]) -> list[float]:
    """In microseconds. The order is shuffled, as each call leaves the server work to finish."""
    samples: list[list[float]] = [[] for _ in calls]
    for order in range(WARM_UP + CHECKS):
        for call, times in random.sample(list(zip(calls, samples, strict=True)), len(calls)):
            started = time.perf_counter()
            if isinstance(answer := call(order), Awaitable):
                await answer
            times.append((time.perf_counter() - started) * 1e6)
    return [statistics.median(times[WARM_UP:]) for times in samples]


async def compare_checks(
    name: str,
    channel: grpc.Channel | grpc.aio.Channel,
    metadata: Metadata,
    check_tool: Callable[[str, object], object],
) -> None:
    requests, nothing = bare_checks(), AcknowledgeRequest().SerializeToString()
    acknowledge = channel.unary_unary(ACKNOWLEDGE, bytes, bytes)
    check = channel.unary_unary(CHECK, bytes, CheckResponse.FromString)
    empty, bare, sdk = await medians(
        lambda _: acknowledge(nothing, metadata=metadata),
        lambda order: check(requests[order], metadata=metadata),
        lambda order: check_tool("lookup", {"order": order}),
    )
    print(
        f"{name:8} check {sdk:5.0f} µs, bare check {bare:5.0f} µs: {sdk / bare:.2f} times "
        f"(at most 1.5). The SDK adds {sdk - bare:.0f} µs; an empty call takes {empty:.0f} µs"
    )


def time_emits(client: fleetward.Client, run: fleetward.Run) -> None:
    times, cpu_before = [], time.thread_time()
    for step in range(EMITS):
        started = time.perf_counter()
        run.emit("custom", RESULT, tool="lookup", ok=True)
        times.append((time.perf_counter() - started) * 1e6)
        if step % 1000 == 0:
            client.flush(60)
    cpu = (time.thread_time() - cpu_before) / EMITS * 1e6
    client.flush(60)
    if client.dropped_events:
        raise SystemExit("events were dropped, so the figures mean nothing")
    median, mean = statistics.median(times), statistics.mean(times)
    print(f"emit     median {median:.1f} µs, mean {mean:.1f} µs, CPU {cpu:.1f} µs (under 20)")


async def main() -> None:
    with fleetward.embedded() as client:
        agent, target = client.agent("bench"), client.url.removeprefix("http://")
        token = (client.data / "agent.token").read_text().strip()
        metadata = (("authorization", f"Bearer {token}"),)
        with grpc.insecure_channel(target, OPTIONS) as channel:
            await compare_checks("sync", channel, metadata, agent.run().check_tool)
        async with grpc.aio.insecure_channel(target, OPTIONS) as aio_channel:
            await compare_checks("asyncio", aio_channel, metadata, agent.run().acheck_tool)
        time_emits(client, agent.run())


if __name__ == "__main__":
    asyncio.run(main())
