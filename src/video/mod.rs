//! Pictures with boxes drawn in, as JPEG and as H.264, for clips, streams and `replay --video`.
//!
//! A `shot` is one message's frames with what is to be drawn on them. A `screen` paints it, the `encoder` compresses
//! that, and the `muxer` makes a file of the packets. `filming` joins the first three.

mod encoder;
mod filming;
mod muxer;
mod screen;
mod shot;
mod stream;

pub use encoder::{Packet, encoder_names};
pub use filming::Filming;
pub use muxer::{Muxer, playable_length};
pub use screen::{View, snapshot};
pub use shot::Shot;
pub use stream::PACKET_CAPS;
