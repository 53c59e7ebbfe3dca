"""Serve a moving H.264 test picture on loopback with GStreamer's RTSP server.

Usage: PORT [basic|digest USER PASSWORD]. With a user, it demands that login.
"""

import sys

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

Gst.init(None)
factory = GstRtspServer.RTSPMediaFactory()
factory.set_launch(
    "videotestsrc is-live=true horizontal-speed=2 ! video/x-raw,width=320,height=240,framerate=15/1"
    " ! openh264enc gop-size=15 ! rtph264pay name=pay0 pt=96 config-interval=1"
)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
if len(sys.argv) > 2:
    method, user, password = sys.argv[2:]
    token = GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    auth = GstRtspServer.RTSPAuth()
    if method == "digest":
        auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
        auth.add_digest(user, password, token)
    else:
        auth.add_basic(GstRtspServer.RTSPAuth.make_basic(user, password), token)
    server.set_auth(auth)
    permissions = GstRtspServer.RTSPPermissions()
    permissions.add_permission_for_role("viewer", "media.factory.access", True)
    permissions.add_permission_for_role("viewer", "media.factory.construct", True)
    factory.set_permissions(permissions)
server.get_mount_points().add_factory("/live", factory)
server.attach(None)
GLib.MainLoop().run()
