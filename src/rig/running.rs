//! The rig as the daemon's main loop sees it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::cameras::Cameras;
use super::context::{Context, RigServices};
use super::image_check::Pace;
use super::inbox::Command;
use super::inference::Inference;
use super::pipeline::Pipeline;
use super::scene_memory::SceneMemory;
use super::tamper_memory::TamperMemory;
use crate::capture::forget_refused_logins;
use crate::config::Config;
use crate::domain::{Arming, Camera, CameraState, FrameSet, FrameSizes};
use crate::error::{Result, failure};
use crate::health::{CameraEvidence, Evidence};
use crate::history::Shelf;
use crate::sync::{Task, lock};

/// A running camera pair: a few threads for each camera, and one for inference.
pub struct Rig {
    context: Arc<Context>,
    cameras: Cameras,
    inference: Task,
}

impl Rig {
    /// Starts the inference thread. The cameras start with [`Self::configure`].
    pub fn start(config: &Config, run_id: Arc<str>, services: RigServices) -> Result<Self> {
        let context = Arc::new(Context::new(services));
        let thread_context = context.clone();
        let mut pipeline = Pipeline::new(config, run_id, Pace::RealTime);
        pipeline.alarms.judge.owe(Shelf { folder: config.alarms_folder() }.interruptions());
        let scene_memory = SceneMemory::new(config);
        let tamper_memory = TamperMemory::open(config, &mut pipeline.tamper);
        let inference = Task::spawn("inference", move |shutdown| {
            let inference = Inference::new(&thread_context, pipeline, scene_memory, tamper_memory);
            let result = catch_unwind(AssertUnwindSafe(|| inference.run(shutdown)));
            let result = result.unwrap_or_else(|_| Err(failure!("the inference thread crashed")));
            (thread_context.services.on_end)(result);
        })?;
        Ok(Self { cameras: Cameras::new(context.clone()), context, inference })
    }

    /// Restarts the cameras whose settings changed, and gives the pipeline its new settings.
    pub fn configure(&mut self, config: &Config) -> Result<()> {
        forget_refused_logins();
        *lock(&self.context.view_key) = config.view_key();
        self.cameras.configure(config)?;
        self.command(Command::Configure(Box::new(config.clone())));
        Ok(())
    }

    /// Recordings are held back until this is called, so that none of their frames comes before the model.
    pub fn play_recordings(&mut self, config: &Config) -> Result<()> {
        self.cameras.allow_recordings();
        self.cameras.configure(config)
    }

    pub fn command(&self, command: Command) {
        self.context.inbox.push_command(command);
    }

    /// Lets another thread arm and disarm the rig.
    pub fn armer(&self) -> impl Fn(Arming) + Send + use<> {
        let context = self.context.clone();
        move |arming| context.inbox.push_command(Command::Arm(arming))
    }

    /// Grows for as long as the inference thread lives. A missing camera leaves it growing; a hung GPU does not.
    pub fn turns(&self) -> u64 {
        self.context.turns.load(Relaxed)
    }

    /// Whether the latest message had a detection.
    pub fn sees_objects(&self) -> bool {
        self.context.sees_objects.load(Relaxed)
    }

    /// What the rig has achieved so far.
    pub fn evidence(&self) -> Evidence {
        let achieved = lock(&self.context.achieved).clone();
        Evidence { cameras: self.context.inbox.cameras(), too_late: self.context.inbox.too_late(), ..achieved }
    }

    pub fn sampler(&self) -> FrameSampler {
        FrameSampler { context: self.context.clone() }
    }

    /// The inference thread, for the daemon to stop.
    pub fn inference(&self) -> &Task {
        &self.inference
    }

    pub fn stop_cameras(&mut self) {
        self.cameras.stop(&Camera::BOTH);
    }
}

/// Lets another thread borrow a few sets of frames from a running rig.
#[derive(Clone)]
pub struct FrameSampler {
    context: Arc<Context>,
}

impl FrameSampler {
    /// The size of each camera's latest frame.
    pub fn sizes(&self) -> FrameSizes {
        self.context.inbox.frame_sizes()
    }

    /// Whether a camera has yet to give its first frame or its first error.
    pub fn is_opening(&self) -> bool {
        let is_opening = |camera: &CameraEvidence| {
            camera.state == CameraState::Opening || (camera.state.is_up() && camera.frames == 0)
        };
        self.context.inbox.cameras().present().any(|(_, camera)| is_opening(camera))
    }

    /// The next set that the detector takes, if that is within `patience`.
    pub fn next(&self, patience: Duration) -> Option<FrameSet> {
        self.context.inbox.copy_next_set(patience)
    }

    /// The [`Config::view_key`] of the running rig. It changes before the frames do.
    pub fn view_key(&self) -> String {
        lock(&self.context.view_key).clone()
    }

    /// Two sets, a moment apart; fewer if the cameras give none within a few seconds.
    pub fn take(&self) -> Vec<FrameSet> {
        const APART: Duration = Duration::from_millis(400);
        const PATIENCE: Duration = Duration::from_secs(4);
        let Some(first) = self.next(PATIENCE) else { return Vec::new() };
        std::thread::sleep(APART);
        std::iter::once(first).chain(self.next(PATIENCE)).collect()
    }
}
