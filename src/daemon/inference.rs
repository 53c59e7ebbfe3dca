//! The inference thread: takes frames from the inbox, and publishes a message for each set.

use std::sync::atomic::Ordering::Relaxed;

use super::Pipeline;
use super::inbox::{Command, Work};
use super::service::Shared;
use crate::detect::{Detector, render};
use crate::domain::{Alignment, Camera, CameraState, DropCause, Fault, FaultKind, FrameSet, Message, ModelState};
use crate::error::Result;
use crate::output::Glimpse;
use crate::telemetry::Event;

/// Runs until told to stop, or until the recordings end. An error here, such as a dead CUDA context, ends the process.
pub fn run(shared: &Shared, mut pipeline: Pipeline) -> Result<()> {
    let (mut serving, mut suspect): (Option<(Detector, ModelState)>, _) = (None, false);
    loop {
        match shared.inbox.next() {
            Work::Command(Command::Serve(loaded)) => {
                // Freeing an engine takes many frames' time.
                let before = serving.replace((loaded.detector, (&loaded.status).into()));
                let _ = before.map(|before| crate::thread::spawn("retire", move || drop(before)));
            }
            Work::Command(Command::Pause) => serving = None,
            Work::Command(Command::Mark(check)) => serving.iter_mut().for_each(|(_, model)| model.check = check),
            Work::Command(Command::Fuse(settings)) => pipeline.fuser.configure(*settings),
            Work::Command(Command::Stop) | Work::Finished => return Ok(()),
            Work::Idle => shared.hub.tap.clear_if_unwatched(),
            Work::Frames(set) => {
                let mut message =
                    serving.as_mut().map(|(detector, model)| pipeline.process(detector, model, &set)).transpose()?;
                match &mut message {
                    Some(message) => account(shared, &mut pipeline, &set, message, &mut suspect),
                    None => {
                        pipeline.fuser.geometry.observe(&set);
                        set.present()
                            .filter(|(_, slot)| !slot.reused)
                            .for_each(|(camera, _)| shared.monitor.dropped(camera, DropCause::NoModel));
                    }
                }
                shared.hub.tap.offer(|| Glimpse {
                    set,
                    message: message.clone(),
                    from_infrared: pipeline.fuser.geometry.infrared_to_space(),
                    render,
                });
                message.into_iter().for_each(|message| shared.hub.publish(message));
            }
        }
    }
}

/// Counts a message, and raises the problems that it shows.
fn account(shared: &Shared, pipeline: &mut Pipeline, set: &FrameSet, message: &mut Message, suspect: &mut bool) {
    let (monitor, over_cap) = (&shared.monitor, std::mem::take(&mut pipeline.over_cap));
    for Fault { camera, .. } in &message.faults {
        Event::NotFinite.about(*camera).error(format_args!(
            "the network gave NaN or infinity for the {camera} frame of message {}, so that frame's objects are unknown. \
             If this goes on, set `model.engine.precision: fp32`",
            message.seq
        ));
    }
    let shutter = monitor.with(|status| {
        (status.over_cap, status.not_finite) =
            (status.over_cap + over_cap, status.not_finite + message.faults.len() as u64);
        status.cameras.get(&Camera::Infrared).is_some_and(|camera| camera.state == CameraState::Shutter)
    });
    if shutter && set.infrared.is_none() {
        message.faults.push(Fault { kind: FaultKind::Shutter, camera: Camera::Infrared });
    }
    if std::mem::replace(suspect, message.alignment == Alignment::Suspect) != *suspect {
        let problem = suspect.then(|| match pipeline.fuser.geometry.reshaped() {
            Some((camera, now, then)) => format!("the {camera} camera gives {now} frames but was calibrated at {then}, another shape; run `pitviper calibrate`"),
            None => format!("the cameras are {} px out of register: the rig may have been knocked; run `pitviper calibrate`", message.misalignment_px.unwrap_or_default()),
        });
        match &problem {
            Some(problem) => Event::Alignment.entry().warn(problem),
            None => Event::Alignment.entry().info("the cameras are in register again"),
        }
        monitor.problem("alignment", problem);
    }
    shared.inbox.objects.store(!message.detections.is_empty(), Relaxed);
    monitor.message(message);
}
