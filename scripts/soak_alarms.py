#!/usr/bin/env python3
"""Show what evidence and an RTSP viewer cost, or that memory and disk stay bounded with an alarm every 10 s.

A recording loops as the visible camera. The infrared one is made up: 640x512 at 9 Hz, with a spot that is hot for 3 s
in every 10. There is no model, so the figures are those of the alarms and the outputs alone. The soak has a webhook
that is away for a tenth of each period, and a viewer who comes and goes. Needs `ffmpeg`.
"""

import argparse
import array
import contextlib
import http.server
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from soak import LOOPBACK, PERIODS, free_port, in_background, running

WIDTH = 640
HEIGHT = 512
FPS = 9
MAX_MB = 50
COST_SECONDS = 30


class Receiver(http.server.BaseHTTPRequestHandler):
    """A webhook's server."""

    is_away = False

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(503 if Receiver.is_away else 200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def write_thermal_frames(folder: Path) -> None:
    folder.mkdir()
    noise = random.Random(1)
    rows = [array.array("H", (29_000 + x + noise.randrange(10) for x in range(WIDTH))) for _ in range(64)]
    for index in range(10 * FPS):
        levels = array.array("H")
        for _ in range(HEIGHT):
            levels.extend(noise.choice(rows))
        if 1 <= index / FPS < 4:
            for y in range(200, 220):
                levels[y * WIDTH + 300 : y * WIDTH + 320] = array.array("H", [40_000] * 20)
        levels.byteswap()
        (folder / f"{index:03}.pgm").write_bytes(f"P5 {WIDTH} {HEIGHT} 65535\n".encode() + levels.tobytes())


class Rig:
    """The rig's folder and ports."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments = arguments
        self.folder = folder
        self.web = free_port()
        self.video = free_port()
        write_thermal_frames(folder / "thermal")

    @contextlib.contextmanager
    def run(self, above_c: float, evidence: object, **outputs: object) -> Iterator[int]:
        """Gives the daemon's process id."""
        rig = {
            "state_dir": "state",
            "cameras": {
                "visible": {"source": str(self.arguments.visible.resolve()), "loop": True},
                "infrared": {"source": "thermal", "fps": FPS, "loop": True, "kelvin_per_count": 0.01},
            },
            "alarms": [{"name": "hot", "above_c": above_c}],
            "evidence": evidence,
            "outputs": {
                "http": {"listen": f"127.0.0.1:{self.web}"},
                "rtsp": {"listen": f"127.0.0.1:{self.video}"},
                **outputs,
            },
        }
        (self.folder / "rig.yaml").write_text(json.dumps(rig))
        command = [self.arguments.binary.resolve(), "run", "--config", self.folder / "rig.yaml"]
        with (self.folder / "log").open("w") as log, running(*command, stderr=log) as daemon:
            time.sleep(5)
            if daemon.poll() is not None:
                sys.exit((self.folder / "log").read_text())
            yield daemon.pid

    def status(self) -> Any:
        with LOOPBACK.open(f"http://127.0.0.1:{self.web}/status", timeout=30) as answer:
            return json.load(answer)

    def viewer(self) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
        source = ["-rtsp_transport", "tcp", "-i", f"rtsp://127.0.0.1:{self.video}/visible"]
        return running("ffmpeg", "-nostdin", "-v", "quiet", *source, "-c", "copy", "-f", "null", "-")

    def stalled_viewer(self) -> socket.socket:
        """Asks for the stream, and then reads nothing."""
        connection = socket.socket()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(("127.0.0.1", self.video))
        url = f"rtsp://127.0.0.1:{self.video}/visible"
        transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"
        connection.sendall(f"SETUP {url}/stream=0 RTSP/1.0\r\nCSeq: 1\r\n{transport}\r\n\r\n".encode())
        session = connection.recv(4096).decode().split("Session: ")[1].split()[0].split(";")[0]
        connection.sendall(f"PLAY {url} RTSP/1.0\r\nCSeq: 2\r\nSession: {session}\r\n\r\n".encode())
        return connection

    def stored_mb(self) -> float:
        return sum(path.stat().st_size for path in self.folder.glob("state/alarms/*/*/*")) / 2**20


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def show_costs(rig: Rig) -> None:
    print("case                 cores  resident_mb  messages/s")
    cases = [("alarms alone", False, 0, 0), ("evidence", True, 0, 0), ("a viewer", False, 1, 0)]
    cases += [("ten viewers", False, 10, 0), ("ten stalled viewers", False, 0, 10)]
    for name, evidence, viewers, stalled in cases:
        with rig.run(300, evidence) as pid, contextlib.ExitStack() as stack:
            for _ in range(viewers):
                stack.enter_context(rig.viewer())
            for _ in range(stalled):
                stack.enter_context(rig.stalled_viewer())
            time.sleep(5)
            seconds_before = processor_seconds(pid)
            messages_before = rig.status()["messages"]
            time.sleep(COST_SECONDS)
            cores = (processor_seconds(pid) - seconds_before) / COST_SECONDS
            status = rig.status()
            rate = (status["messages"] - messages_before) / COST_SECONDS
            print(f"{name:20} {cores:5.2f}  {status['memory_mb']:11.0f}  {rate:10.1f}", flush=True)


def soak(rig: Rig, minutes: float) -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    in_background(server.serve_forever)
    period = 60 * minutes / PERIODS
    most_mb = 0.0
    with rig.run(80, {"max_mb": MAX_MB}, webhook={"url": f"http://127.0.0.1:{server.server_port}/"}) as pid:
        print("minute  alarms  delivered  resident_mb  threads  files  most_stored_mb  problems")
        for index in range(PERIODS):
            for tenth in range(10):
                Receiver.is_away = tenth == 0
                with rig.viewer() if tenth % 2 else contextlib.nullcontext():
                    until = time.monotonic() + period / 10
                    while time.monotonic() < until:
                        time.sleep(0.5)
                        with contextlib.suppress(FileNotFoundError):
                            most_mb = max(most_mb, rig.stored_mb())
                    status = rig.status()
                    threads = len(os.listdir(f"/proc/{pid}/task"))
                    files = len(os.listdir(f"/proc/{pid}/fd"))
            print(
                f"{(index + 1) * period / 60:6.1f}  {status['alarms']['rules'][0]['raised']:6}  "
                f"{status['webhook']['delivered']:9}  {status['memory_mb']:11.1f}  {threads:7}  {files:5}  "
                f"{most_mb:14.1f}  {', '.join(status['problems'])}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("visible", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--costs", action="store_true", help="measure the costs, and do not soak")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(arguments, Path(folder))
        if arguments.costs:
            show_costs(rig)
        else:
            soak(rig, arguments.minutes)


if __name__ == "__main__":
    main()
