//! The daemon's main loop: signals, timers, reload, and the news from the other threads.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::cameras::Cameras;
use super::inbox::{Command, Inbox};
use super::models::{Models, Outcome, Purpose};
use super::{Pipeline, control, inference, logging, new_run_id, systemd};
use crate::config::Config;
use crate::domain::{Camera, DropCause};
use crate::error::{Result, bad_input, failure};
use crate::fusion;
use crate::gpu::Heap;
use crate::output::{Hub, Outputs, Style};
use crate::telemetry::{Event, Monitor, Phase, jetson};

const TICK: Duration = Duration::from_millis(500);
const SENSORS_EVERY: Duration = Duration::from_secs(5);

pub enum Notice {
    Model(Outcome),
    /// The daemon is done, for a good reason or a bad one.
    Ended(Result<()>),
}

/// What every thread of the daemon can reach.
pub struct Shared {
    pub inbox: Inbox,
    pub monitor: Arc<Monitor>,
    pub hub: Arc<Hub>,
    notices: Sender<Notice>,
}

impl Shared {
    /// For threads outside the runtime. Once the main loop has ended, nobody needs to know.
    pub fn tell(&self, notice: Notice) {
        let _ = self.notices.blocking_send(notice);
    }
}

struct Service {
    config: Config,
    shared: Arc<Shared>,
    outputs: Outputs,
    cameras: Cameras,
    models: Models,
    heap: Heap,
    ready: bool,
    turns: u64,
    last_summary: Instant,
    last_sensors: Option<Instant>,
}

pub fn run(config: Config, style: Style) -> Result<()> {
    let heap = Heap::limit();
    logging::name_rig(&config.name);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| failure!("cannot start: {error}"))?;
    let result = runtime.block_on(async {
        let (run_id, (notices, mut news)) = (new_run_id(), channel(16));
        let (monitor, closed) = (Arc::new(Monitor::new(&config.name, &run_id)), notices.clone());
        let outputs = Outputs::new(monitor.clone(), style, logging::under_systemd(), move || {
            _ = closed.blocking_send(Notice::Ended(Ok(())))
        });
        let shared =
            Arc::new(Shared { inbox: Inbox::new(monitor.clone()), monitor, hub: outputs.hub.clone(), notices });
        let (own, pipeline) = (shared.clone(), Pipeline::new(&config, run_id));
        let infer = move || {
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| inference::run(&own, pipeline)));
            own.tell(Notice::Ended(result.unwrap_or_else(|_| Err(failure!("the inference thread crashed")))));
        };
        let thread = crate::thread::spawn("inference", infer)?;
        let (cameras, models) = (Cameras::new(shared.clone()), Models::new(shared.clone()));
        let mut service = Service {
            config,
            shared,
            outputs,
            cameras,
            models,
            heap,
            ready: false,
            turns: 0,
            last_summary: Instant::now(),
            last_sensors: None,
        };
        let result = service.serve(&mut news).await;
        service.shut_down(news, &thread).await;
        result
    });
    runtime.shutdown_background();
    result.inspect(|()| Event::Stopped.entry().info("stopped"))
}

impl Service {
    async fn serve(&mut self, news: &mut Receiver<Notice>) -> Result<()> {
        let listen = |kind| signal(kind).map_err(|error| failure!("cannot listen for signals: {error}"));
        let (mut terminate, mut interrupt, mut hangup) =
            (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?, listen(SignalKind::hangup())?);
        let (config, mut ticks) = (&self.config, tokio::time::interval(TICK));
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        Event::Started.entry().info(format_args!(
            "pitviper {} starts the rig `{}`",
            env!("CARGO_PKG_VERSION"),
            config.name
        ));
        if let Err(error) = control::serve(&config.path, self.shared.monitor.clone()) {
            Event::Started.entry().warn(format_args!(
                "`pitviper status` will not reach this daemon; another may be running with the same rig file: {error}"
            ));
        }
        review(config)?;
        self.outputs.configure(config).await?;
        self.cameras.configure(config, false)?;
        self.models.start(config, Purpose::Load)?;
        loop {
            tokio::select! {
                _ = terminate.recv() => return Ok(()),
                _ = interrupt.recv() => return Ok(()),
                _ = hangup.recv() => self.reload().await,
                _ = ticks.tick() => self.tick()?,
                Some(notice) = news.recv() => match notice {
                    Notice::Ended(result) => return result,
                    Notice::Model(outcome) => self.take_model(outcome)?,
                },
            }
        }
    }

    fn take_model(&mut self, outcome: Outcome) -> Result<()> {
        self.models.finish(&self.config, outcome)?;
        if !std::mem::replace(&mut self.ready, true) {
            self.shared.monitor.restart_period();
            self.last_summary = Instant::now();
            self.cameras.configure(&self.config, true)?;
            systemd::ready();
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        let monitor = &self.shared.monitor;
        // A missing camera leaves the inference thread turning; a hung GPU does not.
        if std::mem::replace(&mut self.turns, self.shared.inbox.turns.load(Relaxed)) != self.turns {
            systemd::alive();
        }
        if logging::under_systemd() {
            systemd::status(&monitor.status().headline(), !self.ready);
        }
        if self.last_sensors.is_none_or(|last| last.elapsed() >= SENSORS_EVERY) {
            self.last_sensors = Some(Instant::now());
            self.heap.tend(jetson::resident_mb());
            let sensors = jetson::is_jetson().then(|| jetson::Sensors::read(&jetson::root()));
            let throttled = sensors
                .as_ref()
                .is_some_and(|sensors| sensors.throttled)
                .then(|| "the Jetson is slowing down to cool itself; check its fan and airflow".to_owned());
            monitor.report("temperature", throttled, || Event::Throttled.entry());
            monitor.with(|status| status.jetson = sensors);
        }
        if self.ready
            && self.last_summary.elapsed().as_secs_f64() + TICK.as_secs_f64() / 2.0 >= self.config.outputs.summary_s
        {
            self.last_summary = Instant::now();
            let summary = monitor.log_summary();
            let slowest = summary.frames_per_second.values().copied().fold(f32::MAX, f32::min) * summary.seconds;
            let unpaired =
                summary.drops.get(&DropCause::Skew).is_some_and(|&count| count >= 10 && count as f32 > slowest / 2.0);
            let problem = unpaired.then(|| "both cameras stream, but their frames are too far apart in time to fuse; check `time_offset_ms` and `fusion.max_skew_ms`".to_owned());
            monitor.report("pairing", problem, || Event::Unpaired.entry());
        }
        self.models.tick(&self.config)
    }

    async fn reload(&mut self) {
        if self.ready {
            systemd::reloading();
        }
        let problem =
            self.apply().await.err().map(|error| format!("the reload FAILED, and the previous settings stay: {error}"));
        match &problem {
            Some(problem) => Event::ReloadFailed.entry().error(problem),
            None => Event::Reloaded.entry().info("the rig file was reloaded"),
        }
        self.shared.monitor.problem("reload", problem);
        if self.ready {
            systemd::ready();
        }
    }

    async fn apply(&mut self) -> Result<()> {
        let config = Config::load(&self.config.path)?;
        if (&config.name, &config.state_dir) != (&self.config.name, &self.config.state_dir) {
            return Err(bad_input!("`name` and `state_dir` cannot change while the daemon runs; restart it"));
        }
        review(&config)?;
        if let Err(error) = self.outputs.configure(&config).await {
            // The old settings worked a moment ago; the first error is the one to tell.
            let _ = self.outputs.configure(&self.config).await;
            return Err(error);
        }
        self.cameras.configure(&config, self.ready)?;
        self.shared.inbox.command(Command::Fuse(Box::new(fusion::Settings::of(&config))));
        self.config = config;
        self.models.start(&self.config, Purpose::Load)
    }

    async fn shut_down(mut self, mut news: Receiver<Notice>, inference: &std::thread::JoinHandle<()>) {
        systemd::stopping();
        self.shared.monitor.with(|status| status.phase = Phase::Stopping);
        let mut building = self.models.cancel();
        self.shared.inbox.command(Command::Stop);
        // Both get a moment to leave CUDA in good order, but a hung GPU must not hold up the exit.
        let deadline = Instant::now() + Duration::from_secs(4);
        while (building || !inference.is_finished()) && Instant::now() < deadline {
            building &= !matches!(news.try_recv(), Ok(Notice::Model(_)));
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        if self.ready {
            self.shared.monitor.log_summary();
        }
        self.cameras.stop(&Camera::BOTH);
        self.outputs.close().await;
    }
}

/// Refuses a pipeline that can never work, and warns of a live rig that was never calibrated.
fn review(config: &Config) -> Result<()> {
    for (camera, settings) in config.cameras().filter(|(_, settings)| settings.gstreamer.is_some()) {
        crate::capture::check_pipeline(camera, settings)
            .map_err(|error| bad_input!("`cameras.{camera}.gstreamer`: {error}"))?;
    }
    if config.calibration.is_none() && config.cameras().count() == 2 && !config.is_recorded() {
        Event::Alignment.entry().warn("there is no calibration, so both cameras are taken to show the same view. 10 px of error cancel the gain of fusion: run `pitviper calibrate`");
    }
    Ok(())
}
