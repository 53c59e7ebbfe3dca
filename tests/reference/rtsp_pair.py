"""Serve two H.264 streams of one scene on loopback, each with a delay of its own.

Usage: PORT VISIBLE_DELAY_S INFRARED_DELAY_S [BURST_PORT]

One person stands somewhere else in every frame, so only the right pair of frames shows one person to both cameras.
BURST_PORT serves the same, but holds back each connection's first video and then sends it all at once.
"""

import random
import socket
import sys
import threading
import time

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

WIDTH, HEIGHT, FPS = 320, 240, 10
PERSON_WIDTH, PERSON_HEIGHT = 14, 38
BURST_S = 1.5
START = time.monotonic()


def frame(index, ground, person):
    place = random.Random(index)
    left, top = 20 + 35 * place.randrange(8), 20 + 50 * place.randrange(4)
    pixels = bytearray([ground]) * (WIDTH * HEIGHT)
    for row in range(top, top + PERSON_HEIGHT):
        pixels[row * WIDTH + left : row * WIDTH + left + PERSON_WIDTH] = bytes([person]) * PERSON_WIDTH
    return bytes(pixels) + bytes([128]) * (WIDTH * HEIGHT // 2)


def feed(source, delay, ground, person):
    index = int((time.monotonic() - START - delay) * FPS)
    while True:
        index += 1
        buffer = Gst.Buffer.new_wrapped(frame(index, ground, person))
        time.sleep(max(0, START + delay + index / FPS - time.monotonic()))
        source.emit("push-buffer", buffer)


def camera(delay, ground, person):
    def start(_factory, media):
        source = media.get_element().get_by_name("frames")
        threading.Thread(target=feed, args=(source, delay, ground, person), daemon=True).start()

    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(
        "appsrc name=frames is-live=true do-timestamp=true format=time"
        f" caps=video/x-raw,format=I420,width={WIDTH},height={HEIGHT},framerate={FPS}/1"
        " ! openh264enc gop-size=5 bitrate=1000000 ! rtph264pay name=pay0 pt=96 config-interval=1"
    )
    factory.connect("media-configure", start)
    return factory


def relay(source, destination, hold_s):
    while data := source.recv(65536):
        # RTP inside an RTSP connection starts with a dollar sign.
        if hold_s and data.startswith(b"$"):
            time.sleep(hold_s)
            hold_s = 0
        destination.sendall(data)


def serve_with_a_burst(port, server_port):
    listener = socket.create_server(("127.0.0.1", port))
    while True:
        client, _ = listener.accept()
        server = socket.create_connection(("127.0.0.1", server_port))
        threading.Thread(target=relay, args=(client, server, 0), daemon=True).start()
        threading.Thread(target=relay, args=(server, client, BURST_S), daemon=True).start()


Gst.init(None)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
server.get_mount_points().add_factory("/visible", camera(float(sys.argv[2]), 190, 35))
server.get_mount_points().add_factory("/infrared", camera(float(sys.argv[3]), 50, 225))
server.attach(None)
if len(sys.argv) > 4:
    threading.Thread(target=serve_with_a_burst, args=(int(sys.argv[4]), int(sys.argv[1])), daemon=True).start()
print("serving", file=sys.stderr, flush=True)
GLib.MainLoop().run()
