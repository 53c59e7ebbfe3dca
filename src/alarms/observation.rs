//! What the alarms are shown of one message.

use std::time::SystemTime;

use crate::domain::{Object, PerCamera, Size, Temperatures, Timestamp, ZoneEvent};

/// What the infrared camera has added since the last message.
#[derive(Clone, Copy)]
pub enum Infrared<'a> {
    /// It is lost or slower than the visible camera, or its shutter is closed.
    NoNewFrame,
    WithoutTemperatures,
    Measured(&'a Temperatures),
}

/// One message, as far as the alarms need it.
pub struct Observation<'a> {
    pub now: Timestamp,
    /// The same instant on the wall clock, for the schedules.
    pub wall: SystemTime,
    pub objects: &'a [Object],
    pub events: &'a [ZoneEvent],
    /// Of the picture that the boxes are in.
    pub size: Size,
    /// Of the picture that the rig file's pixels refer to.
    pub scene: Size,
    /// The cameras that gave a usable frame.
    pub seeing: PerCamera<bool>,
    pub infrared: Infrared<'a>,
}
