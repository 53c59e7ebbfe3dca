//! Passes on what one stream delivers: frames to the inbox, and changes of state to everyone who needs them.

use std::sync::{Arc, Mutex};

use super::argus::ArgusWatch;
use super::context::Context;
use crate::capture::Sink;
use crate::config::Source;
use crate::domain::{Camera, CameraState, Frame, PerCamera};
use crate::error::Error;
use crate::sync::lock;
use crate::telemetry::Event;

/// What the camera said last.
struct History {
    state: CameraState,
    detail: String,
    argus: Option<ArgusWatch>,
}

/// The sink of one stream of a running rig.
pub struct Reporter {
    context: Arc<Context>,
    source: Source,
    history: PerCamera<Mutex<History>>,
}

impl Reporter {
    pub fn new(context: Arc<Context>, source: Source) -> Self {
        let history = PerCamera::from_fn(|_| {
            let argus = ArgusWatch::new(&source);
            Mutex::new(History { state: CameraState::Opening, detail: String::new(), argus })
        });
        Self { context, source, history }
    }

    fn log(&self, camera: Camera, before: CameraState, state: CameraState, detail: &str) {
        let source = &self.source;
        match state {
            CameraState::Streaming if before != CameraState::Shutter => {
                Event::CameraUp.about(camera).info(format_args!("the {camera} camera gives {detail} from {source}"));
            }
            CameraState::Shutter => {
                let text = format!("the {camera} camera's shutter is closed");
                Event::CameraShutter.about(camera).log(log::Level::Debug, text);
            }
            CameraState::Lost => {
                let text = format!("the {camera} camera ({source}) is lost, and is being retried: {detail}");
                Event::CameraLost.about(camera).warn(text);
            }
            CameraState::Frozen => {
                let text =
                    format!("the {camera} camera is frozen, and is not used until its picture changes: {detail}");
                Event::CameraFrozen.about(camera).warn(text);
            }
            CameraState::Hung => {
                let text = format!("the {camera} camera hangs, and is being opened anew: {detail}");
                Event::CameraHung.about(camera).error(text);
            }
            CameraState::Streaming | CameraState::Opening | CameraState::Ended => {}
        }
    }
}

impl Sink for Reporter {
    fn frame(&self, camera: Camera, frame: Frame) {
        self.context.inbox.push_frame(camera, frame);
        self.context.services.monitor.count_frame(camera);
    }

    fn state(&self, camera: Camera, state: CameraState, detail: &str) {
        let services = &self.context.services;
        services.monitor.set_camera(camera, state, detail);
        self.context.inbox.set_camera_state(camera, state, detail);
        if !state.is_up() && state != CameraState::Ended {
            services.dispatcher.release_frames();
        }
        let mut history = lock(&self.history[camera]);
        if history.state != state || history.detail != detail {
            self.log(camera, history.state, state, detail);
        }
        history.state = state;
        history.detail = detail.to_owned();
        if let Some(argus) = &mut history.argus {
            argus.observe(state);
        }
    }

    fn fatal(&self, error: Error) {
        (self.context.services.on_end)(Err(error));
    }

    fn ask_for_restart(&self, cause: Error) {
        (self.context.services.on_restart_needed)(cause);
    }
}
