"""Serve small test pictures on loopback to several users, and tell on standard error what the clients do.

Usage: basic|digest PASSWORD...

The users are user0, user1 and so on. The paths are /visible, /thermal, /only-sound, and /with-sound, whose first
track is sound.
It prints `port N` once it listens, `refused` for each wrong login, and `setup TRACK TRANSPORT` for each track.
"""

import sys
from typing import Any

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtsp", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

VIDEO = "videotestsrc is-live=true pattern=ball ! video/x-raw,format=I420,width=160,height=120,framerate=60/1 ! jpegenc"
SOUND = "audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0"
STREAMS = {
    "/visible": f"{VIDEO} ! rtpjpegpay name=pay0",
    "/thermal": f"{VIDEO} ! rtpjpegpay name=pay0",
    "/only-sound": SOUND,
    "/with-sound": f"{SOUND} {VIDEO} ! rtpjpegpay name=pay1",
}


def tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class CountingAuth(GstRtspServer.RTSPAuth):  # type: ignore[misc]
    def do_authenticate(self, context: Any) -> Any:
        result = GstRtspServer.RTSPAuth.do_authenticate(self, context)
        status, _ = context.request.get_header(GstRtsp.RTSPHeaderField.AUTHORIZATION, 0)
        if status == GstRtsp.RTSPResult.OK and context.token is None:
            tell("refused")
        return result


def tell_of_setup(_client: Any, context: Any) -> None:
    _, transport = context.request.get_header(GstRtsp.RTSPHeaderField.TRANSPORT, 0)
    tell(f"setup {context.uri.abspath.split('/')[-1]} {transport}")


Gst.init(None)
method, *passwords = sys.argv[1:]
token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "viewer")
auth = CountingAuth()
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST if method == "digest" else GstRtsp.RTSPAuthMethod.BASIC)
for number, password in enumerate(passwords):
    auth.add_digest(f"user{number}", password, token)
    auth.add_basic(GstRtspServer.RTSPAuth.make_basic(f"user{number}", password), token)

server = GstRtspServer.RTSPServer(address="127.0.0.1", service="0")
server.set_auth(auth)
server.connect("client-connected", lambda _, client: client.connect("setup-request", tell_of_setup))
for path, launch in STREAMS.items():
    permissions = GstRtspServer.RTSPPermissions()
    for permission in ("media.factory.access", "media.factory.construct"):
        permissions.add_permission_for_role("viewer", permission, True)
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(launch)
    factory.set_permissions(permissions)
    server.get_mount_points().add_factory(path, factory)
server.attach(None)
tell(f"port {server.get_bound_port()}")
GLib.MainLoop().run()
