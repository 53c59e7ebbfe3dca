//! The values that pass between the stages.

mod alarm;
mod camera;
mod classes;
mod detection;
mod direction;
mod frame;
mod geometry;
mod grid;
mod health;
mod heat;
mod image;
mod message;
pub mod polygon;
mod redact;
mod series;
mod settings;
mod tensor;
mod time;
mod verdict;
mod words;

pub use self::image::{Colour, Image, PixelFormat, Plane};
pub use alarm::{
    Alarm, AlarmState, Alarmed, Arming, BestView, Cause, Condition, EndReason, NearMiss, RuleStatus, TimedNearMiss,
};
pub use camera::{Camera, CameraState, PerCamera};
pub use classes::{applies_to, is_same_class};
pub use detection::{Detection, Findings, Sighting, StageTimes};
pub use direction::Direction;
pub use frame::{DropCause, Frame, FrameSet, Orientation, Radiometry, Slot, Window};
pub use geometry::{BoundingBox, FrameSizes, Homography, Size};
pub use grid::Grid;
pub use health::{Health, Lateness, Problem, Rate, Symptom};
pub use heat::{HeatMap, Hotspot, Temperatures};
pub use message::*;
pub use redact::{HIDDEN, names_a_secret, quotable, redact, remember_secret};
pub use series::{centred, correlation, dot};
pub use settings::{FusionMode, GpuMemory, Polarity};
pub use tensor::{DataType, Tensor, TensorInfo, shape_text};
pub use time::Timestamp;
pub use verdict::Verdict;
pub(crate) use words::word_enum;
pub use words::{WordVisitor, close_match, folded};
