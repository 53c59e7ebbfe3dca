"""Serve a moving H.264 test picture on loopback with GStreamer's RTSP server. Usage: PORT."""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    "videotestsrc is-live=true horizontal-speed=2 ! video/x-raw,width=320,height=240,framerate=15/1"
    " ! openh264enc gop-size=15 ! rtph264pay name=pay0 pt=96 config-interval=1"
)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
server.get_mount_points().add_factory("/live", factory)
server.attach(None)
GLib.MainLoop().run()
