//! How a network is fed and read, in plain Rust types that both back ends share.

mod head_spec;
mod input;
mod io;
mod network_input;
mod output;
mod overrides;
mod sampling;

pub use head_spec::{AnchorOrder, BoxCoding, HeadSpec, Layout, Part, ScoreActivation, TensorSpec, Unit};
pub use input::{Content, InputKind, InputLayout};
pub use io::IoSpec;
pub use network_input::{NetworkInput, Position};
pub use output::{Activation, Candidate, Columns, OutputLayout};
pub use overrides::{ChannelOrder, Family, Fit, InputOverrides, OutputOverrides, Overrides};
pub use sampling::{Conversion, SampledImage, SampledImages, Shading, stored_range};
