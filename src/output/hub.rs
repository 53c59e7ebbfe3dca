//! Hands each message to every output, and starts and stops outputs as the rig file changes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::queue::{Inlet, Parcel, Worker};
use super::{Style, Tap, journal, stdout};
use crate::config::{Config, JournalConfig};
use crate::domain::Message;
use crate::error::{Result, lock};
use crate::telemetry::{Event, Monitor};

/// The side that the inference thread sees.
pub struct Hub {
    inlets: Mutex<BTreeMap<&'static str, Box<dyn Inlet>>>,
    monitor: Arc<Monitor>,
    pub tap: Tap,
}

impl Hub {
    pub fn publish(&self, message: Message) {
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
    pub hub: Arc<Hub>,
    style: Style,
    under_systemd: bool,
    /// Called when the reader of standard output has gone.
    on_closed: Arc<dyn Fn() + Send + Sync>,
    stdout: Option<Worker>,
    journal: Option<(JournalConfig, Worker)>,
}

impl Outputs {
    pub fn new(
        monitor: Arc<Monitor>,
        style: Style,
        under_systemd: bool,
        on_closed: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let hub = Arc::new(Hub { inlets: Mutex::default(), monitor, tap: Tap::default() });
        Self { hub, style, under_systemd, on_closed: Arc::new(on_closed), stdout: None, journal: None }
    }

    /// Starts, stops or restarts the outputs whose settings differ from the running ones.
    pub async fn configure(&mut self, config: &Config) -> Result<()> {
        let wanted = config.outputs.stdout(self.under_systemd);
        if wanted != self.stdout.is_some() {
            let (style, on_closed) = (self.style, self.on_closed.clone());
            let (inlet, worker) = wanted
                .then(|| Worker::start("stdout", move |parcels| stdout::write(&parcels, style, &*on_closed)))
                .transpose()?
                .unzip();
            self.hub.connect("stdout", inlet);
            self.stdout = worker;
        }
        let wanted = config.outputs.journal(self.under_systemd);
        if wanted.as_ref() != self.journal.as_ref().map(|(settings, _)| settings) {
            let start =
                |settings: JournalConfig| Worker::start("journal", move |parcels| journal::write(&parcels, &settings));
            let (inlet, worker) = wanted.clone().map(start).transpose()?.unzip();
            self.hub.connect("journal", inlet);
            self.journal = wanted.zip(worker);
        }
        Ok(())
    }

    /// Delivers what is queued, within a few seconds.
    pub async fn close(self) {
        lock(&self.hub.inlets).clear();
        self.stdout.into_iter().chain(self.journal.map(|(_, worker)| worker)).for_each(Worker::finish);
    }
}
