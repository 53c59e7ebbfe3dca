//! V4L2 devices, looked at without changing them: their nodes, names and modes, and the mode to ask for.

mod access;
mod choice;
mod modes;
mod names;
mod nodes;

pub use access::explain_device;
pub use choice::{FULL_FPS, IDEAL_FPS, Purpose, best_mode, choose_mode};
pub use modes::{Mode, Pixels, describe_modes, list_modes};
pub use names::{PinnedName, better_name, stable_name};
pub use nodes::VideoNode;
