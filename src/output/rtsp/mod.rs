//! Video with boxes over RTSP, for the site's recorder.
//!
//! The `server` runs gst-rtsp-server on threads of its own, and adds each new viewer to the `audience`. The `output`
//! encodes each stream that is watched once, and offers the packets to every viewer's own queue.

mod audience;
mod output;
mod server;

pub use output::Rtsp;
