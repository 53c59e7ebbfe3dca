#!/usr/bin/env python3
"""Run the daemon for a long time with every output on, and show whether its latency and memory stay flat.

Two recordings loop as the cameras, on the CPU back end; choose a model that is too slow for them. Standard output is
read, the journal output goes to the log, an MQTT subscriber listens, and HTTP clients follow the messages, watch the
page's pictures and scrape the metrics. In every period the broker is away for a tenth of the time, so that the spool
fills and drains. One row is printed for each period. Needs `mosquitto` and `mosquitto_sub`.
"""

import argparse
import contextlib
import http.client
import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

PERIODS = 6
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(*command: str | Path, **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def keep_reading(url: str, pause: float, received: dict[str, int]) -> None:
    while True:
        with contextlib.suppress(OSError, http.client.HTTPException), LOOPBACK.open(url, timeout=30) as answer:
            while chunk := answer.read1(1 << 16):
                received[url] += len(chunk)
        time.sleep(pause)


def rig(arguments: argparse.Namespace, mqtt: int, web: int) -> dict[str, Any]:
    sources = {"visible": arguments.visible, "infrared": arguments.infrared}
    return {
        "name": "soak",
        "state_dir": "state",
        "cameras": {camera: {"source": str(path.resolve()), "loop": True} for camera, path in sources.items()},
        "model": {"path": str(arguments.model.resolve()), "backend": "cpu"},
        "zones": [{"name": "left", "polygon": [[0, 0], [320, 0], [320, 2000], [0, 2000]], "dwell_s": 2}],
        "lines": [{"name": "middle", "from": [320, 0], "to": [320, 2000]}],
        "outputs": {
            "stdout": True,
            "journal": {"max_per_second": 10},
            "mqtt": {"url": f"mqtt://127.0.0.1:{mqtt}", "home_assistant": True},
            "http": {"listen": f"127.0.0.1:{web}"},
        },
    }


def row(seconds: float, latencies: list[float], pid: int, page: str) -> str:
    with LOOPBACK.open(f"{page}/status", timeout=30) as answer:
        status = json.load(answer)
    lines = (line.split() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    about = {words[0]: int(words[1]) for words in lines if words[0] in ("VmRSS:", "VmHWM:", "Threads:")}
    percentiles = statistics.quantiles(latencies, n=100)
    return (
        f"{len(latencies) / seconds:10.1f}  {percentiles[49]:6.1f}  {percentiles[98]:6.1f}  "
        f"{about['VmRSS:'] / 1024:11.1f}  {about['VmHWM:'] / 1024:7.1f}  {about['Threads:']:7}  "
        f"{len(list(Path(f'/proc/{pid}/fd').iterdir())):5}  {sum(status['output_drops'].values()):12}"
    )


def soak(arguments: argparse.Namespace, folder: Path, stack: contextlib.ExitStack) -> None:
    mqtt, web, period = free_port(), free_port(), 60 * arguments.minutes / PERIODS
    (folder / "rig.yaml").write_text(json.dumps(rig(arguments, mqtt, web)))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    log = stack.enter_context((folder / "log").open("w"))
    command = [arguments.binary.resolve(), "run", "--config", folder / "rig.yaml"]
    daemon = stack.enter_context(running(*command, stdout=subprocess.PIPE, stderr=log))
    messages, page = daemon.stdout, f"http://127.0.0.1:{web}"
    if messages is None or not messages.readline():
        sys.exit((folder / "log").read_text())

    latencies: list[float] = []
    reader = in_background(latencies.extend, (json.loads(line)["latency_ms"]["total"] for line in messages))
    # The pipe is closed only after its reader has ended.
    stack.callback(reader.join)
    stack.callback(daemon.terminate)
    pauses = {f"{page}/messages": 1.0, f"{page}/view": 0.1, f"{page}/metrics": 5.0}
    received = dict.fromkeys(pauses, 0)
    for url, pause in pauses.items():
        in_background(keep_reading, url, pause, received)

    print("minute  messages/s  p50_ms  p99_ms  resident_mb  peak_mb  threads  files  output_drops")
    for index in range(PERIODS):
        first = len(latencies)
        time.sleep(period / 10)
        with running(shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-p", str(mqtt), **quiet):
            time.sleep(0.5)
            with running("mosquitto_sub", "-h", "127.0.0.1", "-p", str(mqtt), "-q", "1", "-t", "#", **quiet):
                time.sleep(max(0.0, period * 0.9 - 0.5))
                if daemon.poll() is not None:
                    sys.exit((folder / "log").read_text())
                figures = row(period, latencies[first:], daemon.pid, page)
                print(f"{(index + 1) * period / 60:6.1f}  {figures}", flush=True)
    print("Read over HTTP, in MB:", {url.removeprefix(page): round(count / 1e6, 1) for url, count in received.items()})
    with LOOPBACK.open(f"{page}/metrics", timeout=30) as answer:
        wanted = ("pitviper_frames", "pitviper_messages", "pitviper_mqtt", "pitviper_spool_messages")
        print(*(line for line in answer.read().decode().splitlines() if line.startswith(wanted)), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "model", "visible", "infrared"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        soak(arguments, Path(folder), stack)


if __name__ == "__main__":
    main()
