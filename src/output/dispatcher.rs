//! Hands each message to every output, and starts and stops outputs as the rig file changes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::http::{self, Http};
use super::mqtt::{self, Mqtt};
use super::queue::{Inlet, Parcel, Worker};
use super::{LatestFrames, Preview, ReportFrames, Style, journal, stdout};
use crate::config::{Config, JournalConfig};
use crate::domain::Message;
use crate::error::Result;
use crate::sync::lock;
use crate::telemetry::{Event, Monitor};

/// The side that the inference thread sees.
pub struct Dispatcher {
    inlets: Mutex<BTreeMap<&'static str, Box<dyn Inlet>>>,
    monitor: Arc<Monitor>,
    pub latest: LatestFrames,
}

impl Dispatcher {
    /// Lets go of every frame, because they hold the buffers of a camera that is down.
    pub fn release_frames(&self) {
        self.latest.clear();
    }

    /// `message` is absent while no model serves.
    pub fn publish(&self, message: Option<Message>, frames: ReportFrames) {
        self.latest.offer(|| Preview {
            set: frames.set,
            message: message.clone(),
            from_infrared: frames.from_infrared,
        });
        let Some(message) = message else { return };
        let parcel = Parcel::new(message);
        for (name, _) in lock(&self.inlets).iter().filter(|(_, inlet)| !inlet.offer(&parcel)) {
            self.monitor.output_dropped(name, 1);
            Event::Output
                .entry()
                .field("OUTPUT", name)
                .warn(format_args!("the {name} output does not keep up, and its messages are being dropped"));
        }
    }

    fn connect(&self, name: &'static str, inlet: Option<Box<dyn Inlet>>) {
        let mut inlets = lock(&self.inlets);
        inlets.remove(name);
        inlets.extend(inlet.map(|inlet| (name, inlet)));
    }
}

/// The side that the daemon's main loop owns.
pub struct Outputs {
    pub dispatcher: Arc<Dispatcher>,
    style: Style,
    under_systemd: bool,
    /// Called when the reader of standard output has gone.
    on_closed: Arc<dyn Fn() + Send + Sync>,
    stdout: Option<Worker>,
    journal: Option<(JournalConfig, Worker)>,
    mqtt: Option<Mqtt>,
    http: Option<Http>,
}

impl Outputs {
    pub fn new(
        monitor: Arc<Monitor>,
        style: Style,
        under_systemd: bool,
        on_closed: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let dispatcher = Arc::new(Dispatcher { inlets: Mutex::default(), monitor, latest: LatestFrames::default() });
        Self {
            dispatcher,
            style,
            under_systemd,
            on_closed: Arc::new(on_closed),
            stdout: None,
            journal: None,
            mqtt: None,
            http: None,
        }
    }

    /// Starts, stops or restarts the outputs whose settings differ from the running ones.
    pub async fn configure(&mut self, config: &Config) -> Result<()> {
        // What can fail comes first, so that a bad file disturbs as little as possible.
        let mqtt = config.outputs.mqtt.as_ref().map(|mqtt| mqtt::Settings::read(config, mqtt)).transpose()?;
        let http = config.outputs.http().as_ref().map(http::Settings::read).transpose()?;
        self.configure_http(http, config).await?;
        self.configure_mqtt(mqtt).await?;
        let monitor = &self.dispatcher.monitor;
        let wanted = config.outputs.stdout(self.under_systemd);
        if wanted != self.stdout.is_some() {
            let (style, on_closed) = (self.style, self.on_closed.clone());
            let (inlet, worker) = wanted
                .then(|| {
                    Worker::start("stdout", monitor.clone(), move |parcels| stdout::write(parcels, style, &*on_closed))
                })
                .transpose()?
                .unzip();
            self.dispatcher.connect("stdout", inlet);
            self.stdout = worker;
        }
        let wanted = config.outputs.journal(self.under_systemd);
        if wanted.as_ref() != self.journal.as_ref().map(|(settings, _)| settings) {
            let start = |settings: JournalConfig| {
                Worker::start("journal", monitor.clone(), move |parcels| journal::write(parcels, &settings))
            };
            let (inlet, worker) = wanted.clone().map(start).transpose()?.unzip();
            self.dispatcher.connect("journal", inlet);
            self.journal = wanted.zip(worker);
        }
        Ok(())
    }

    async fn configure_http(&mut self, wanted: Option<http::Settings>, config: &Config) -> Result<()> {
        if wanted.as_ref() == self.http.as_ref().map(|http| &http.settings) {
            self.http.iter().for_each(|http| http.show(config));
            return Ok(());
        }
        self.dispatcher.connect("http", None);
        match (wanted, self.http.take()) {
            (Some(settings), before) => {
                let (dispatcher, monitor) = (self.dispatcher.clone(), self.dispatcher.monitor.clone());
                let (inlet, http) = Http::start(settings, before, config, dispatcher, monitor).await?;
                self.dispatcher.connect("http", Some(inlet));
                self.http = Some(http);
            }
            (None, Some(before)) => drop(before.stop().await),
            (None, None) => {}
        }
        Ok(())
    }

    async fn configure_mqtt(&mut self, wanted: Option<mqtt::Settings>) -> Result<()> {
        match (wanted, &self.mqtt) {
            (Some(settings), Some(mqtt)) => mqtt.configure(settings),
            (Some(settings), None) => {
                let (inlet, mqtt) = Mqtt::start(settings, self.dispatcher.monitor.clone())?;
                self.dispatcher.connect("mqtt", Some(inlet));
                self.mqtt = Some(mqtt);
            }
            (None, _) => {
                self.dispatcher.connect("mqtt", None);
                if let Some(mqtt) = self.mqtt.take() {
                    mqtt.stop().await;
                }
            }
        }
        Ok(())
    }

    /// Delivers what is queued, within a few seconds.
    pub async fn close(self) {
        lock(&self.dispatcher.inlets).clear();
        if let Some(http) = &self.http {
            http.drain().await;
        }
        if let Some(mqtt) = self.mqtt {
            mqtt.stop().await;
        }
        self.stdout.into_iter().chain(self.journal.map(|(_, worker)| worker)).for_each(Worker::finish);
    }
}

/// Reads the outputs' secrets as a start would. Returns a warning for those that only systemd can provide.
pub fn check_secrets(config: &Config) -> Result<Option<String>> {
    let (outside, mut skipped) = (std::env::var_os("CREDENTIALS_DIRECTORY").is_none(), false);
    match &config.outputs.mqtt {
        Some(mqtt) if outside && mqtt.has_credentials() => skipped = true,
        Some(mqtt) => drop(mqtt::Settings::read(config, mqtt)?),
        None => {}
    }
    match config.outputs.http() {
        Some(http) if outside && http.token_file.as_ref().is_some_and(|file| file.credential().is_some()) => {
            skipped = true
        }
        Some(http) => drop(http::Settings::read(&http)?),
        None => {}
    }
    Ok(skipped.then(|| "the outputs' credentials were not checked, because only systemd provides them".into()))
}
