//! What the commands share in talking to a person: results on standard output, progress on standard error.

mod interrupt;
mod loading;
mod progress;
mod results;

pub use interrupt::Interrupt;
pub use loading::{class_names, load, load_plan};
pub use progress::{Meter, supervised};
pub use results::{print, print_json, report, row};
