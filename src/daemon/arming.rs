//! Keeps the rig's arming in step with its file, which `arm` and `disarm` write, and with commands over MQTT.
//!
//! It has a thread of its own, because it reads and writes the disk.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::domain::{Arming, Symptom};
use crate::error::Result;
use crate::history::{read_arming, write_arming};
use crate::sync::Task;
use crate::telemetry::{Event, Monitor};

const NAME: &str = "arming";
const READ_EVERY: Duration = Duration::from_millis(250);

/// What the thread owns.
pub struct ArmingWatch {
    /// The rig's folder of alarms.
    folder: PathBuf,
    monitor: Arc<Monitor>,
    apply: Box<dyn Fn(Arming) + Send>,
    /// What the file said when it was last read, or why it could not be.
    on_file: Result<Arming, String>,
}

impl ArmingWatch {
    /// The stored arming has been given to `apply` when this returns, and so holds from the first frame.
    pub fn start(
        folder: PathBuf,
        monitor: Arc<Monitor>,
        commands: Receiver<Arming>,
        apply: impl Fn(Arming) + Send + 'static,
    ) -> Result<Task> {
        let mut watch = Self { folder, monitor, apply: Box::new(apply), on_file: Ok(Arming::default()) };
        watch.follow_file();
        Task::spawn(NAME, move |shutdown| {
            while !shutdown.is_requested() {
                match commands.recv_timeout(READ_EVERY) {
                    Ok(arming) => watch.obey(arming),
                    Err(RecvTimeoutError::Timeout) => watch.follow_file(),
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        })
    }

    fn follow_file(&mut self) {
        let on_file = read_arming(&self.folder).map_err(|error| error.to_string());
        if on_file == self.on_file {
            return;
        }
        match &on_file {
            Ok(arming) => {
                self.monitor.symptoms.clear(NAME);
                self.set(*arming, "`pitviper arm` or `disarm`");
            }
            Err(error) => {
                let cause =
                    format!("the arming in {} cannot be read, so the rig is armed: {error}", self.folder.display());
                self.monitor.symptoms.raise(Symptom::new(NAME, cause, "set it again with `pitviper arm --schedule`"));
                (self.apply)(Arming::Armed);
            }
        }
        self.on_file = on_file;
    }

    /// The command holds even if it cannot be stored.
    fn obey(&mut self, arming: Arming) {
        self.set(arming, "MQTT");
        if let Err(error) = write_arming(&self.folder, arming) {
            let cause =
                format!("the arming cannot be stored in {}, so a restart undoes it: {error}", self.folder.display());
            self.monitor.symptoms.raise(Symptom::new(NAME, cause, "free some space, and send the command again"));
            return;
        }
        self.monitor.symptoms.clear(NAME);
        self.on_file = Ok(arming);
    }

    fn set(&self, arming: Arming, source: &str) {
        (self.apply)(arming);
        Event::Arming.entry().field("ARMING", arming).warn(format_args!("{}, by {source}", arming.in_words()));
    }
}
