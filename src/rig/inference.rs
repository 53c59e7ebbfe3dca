//! The inference thread: takes frames from the inbox, and publishes a report for each set.

use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::inbox::{Command, Next};
use super::pipeline::Pipeline;
use crate::detect::Detector;
use crate::domain::{
    Alignment, Camera, CameraState, Check, DropCause, Fault, FaultKind, FrameSet, Message, ModelState,
};
use crate::error::Result;
use crate::output::ReportFrames;
use crate::sync::{Shutdown, spawn};
use crate::telemetry::Event;

struct Serving {
    detector: Box<Detector>,
    model: ModelState,
}

/// Everything that the inference thread owns.
pub struct Inference<'a> {
    context: &'a Context,
    pipeline: Pipeline,
    /// Absent until the first model is ready, and while a build needs its memory.
    serving: Option<Serving>,
    /// Whether the last message's alignment was suspect.
    suspect: bool,
}

impl<'a> Inference<'a> {
    pub fn new(context: &'a Context, pipeline: Pipeline) -> Self {
        Self { context, pipeline, serving: None, suspect: false }
    }

    /// Runs until it is asked to stop, or the recordings end. An error, such as a dead CUDA context, ends the process.
    pub fn run(mut self, shutdown: &Shutdown) -> Result<()> {
        while !shutdown.is_requested() {
            self.context.turns.fetch_add(1, Relaxed);
            match self.context.inbox.next() {
                Next::Command(command) => self.carry_out(command),
                Next::Frames(set) => self.process(set)?,
                Next::Idle => {}
                Next::Finished => break,
            }
        }
        Ok(())
    }

    fn carry_out(&mut self, command: Command) {
        match command {
            Command::Serve { detector, model } => {
                if let Some(retired) = self.serving.replace(Serving { detector, model }) {
                    // Freeing an engine takes many frames' time. If no thread can be had, it is freed here.
                    let _ = spawn("retire", move || drop(retired));
                }
            }
            Command::Pause => self.serving = None,
            Command::MarkFailed => {
                if let Some(serving) = &mut self.serving {
                    serving.model.check = Check::Failed;
                }
            }
            Command::ConfigureFusion(settings) => self.pipeline.fuser.configure(*settings),
        }
    }

    fn process(&mut self, set: FrameSet) -> Result<()> {
        let message = match &mut self.serving {
            Some(serving) => {
                let mut message = self.pipeline.process(&mut serving.detector, &serving.model, &set)?;
                self.account_for(&set, &mut message);
                Some(message)
            }
            None => {
                self.pipeline.fuser.geometry.observe(&set);
                for (camera, _) in set.present().filter(|(_, slot)| !slot.reused) {
                    self.context.services.monitor.count_drop(camera, DropCause::NoModel);
                }
                None
            }
        };
        let from_infrared = self.pipeline.fuser.geometry.infrared_to_space();
        self.context.services.dispatcher.publish(message, ReportFrames { set, from_infrared });
        Ok(())
    }

    /// Counts a message, and raises the problems that it shows.
    fn account_for(&mut self, set: &FrameSet, message: &mut Message) {
        let monitor = &self.context.services.monitor;
        for Fault { camera, .. } in &message.faults {
            Event::NotFinite.about(*camera).error(format_args!(
                "the network gave NaN or infinity for the {camera} frame of message {}, so that frame's objects are \
                 unknown. If this goes on, set `model.engine.precision: fp32`",
                message.seq
            ));
        }
        if set.infrared.is_none() && self.context.inbox.camera_state(Camera::Infrared) == Some(CameraState::Shutter) {
            message.faults.push(Fault { kind: FaultKind::Shutter, camera: Camera::Infrared });
        }
        self.watch_alignment(message);
        self.context.sees_objects.store(!message.detections.is_empty(), Relaxed);
        monitor.count_message(message, self.pipeline.take_over_cap());
    }

    fn watch_alignment(&mut self, message: &Message) {
        let suspect = message.alignment == Alignment::Suspect;
        if suspect == self.suspect {
            return;
        }
        self.suspect = suspect;
        let monitor = &self.context.services.monitor;
        if !suspect {
            Event::Alignment.entry().info("the cameras are in register again");
            monitor.set_problem("alignment", None);
            return;
        }
        let cause = match self.pipeline.fuser.geometry.reshaped() {
            Some((camera, now, then)) => {
                format!("the {camera} camera gives {now} frames but was calibrated at {then}, another shape")
            }
            None => {
                let pixels = message.misalignment_px.unwrap_or_default();
                format!("the cameras are {pixels} px out of register: the rig may have been knocked")
            }
        };
        let problem = format!("{cause}; run `pitviper calibrate`");
        Event::Alignment.entry().warn(&problem);
        monitor.set_problem("alignment", Some(problem));
    }
}
