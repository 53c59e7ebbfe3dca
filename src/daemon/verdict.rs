//! Gathers the evidence, asks the judge, and tells everyone the verdict.

use std::sync::Arc;
use std::time::Duration;

use log::Level;

use crate::config::Config;
use crate::domain::{Problem, Symptom, Timestamp};
use crate::health::{Change, Evidence, Expectations, Judge, STARTING};
use crate::telemetry::{Event, Monitor, logging};

/// A log that has entries waiting, and has written none for this long, is stalled.
const LOG_PATIENCE: Duration = Duration::from_secs(5);

/// Keeps the verdict in the status, and its changes in the journal.
pub struct HealthReporter {
    judge: Judge,
    monitor: Arc<Monitor>,
    /// How many log entries had been written at the last look, and when the log last kept up.
    log_written: u64,
    log_kept_up: Timestamp,
}

impl HealthReporter {
    pub fn new(monitor: Arc<Monitor>) -> Self {
        Self { judge: Judge::default(), monitor, log_written: 0, log_kept_up: Timestamp::now() }
    }

    /// `evidence` is the rig's. The rest of the daemon's symptoms are added here.
    pub fn update(&mut self, config: &Config, mut evidence: Evidence) {
        let now = Timestamp::now();
        evidence.symptoms.extend(self.monitor.symptoms.all());
        evidence.symptoms.extend(self.stalled_log(now));
        self.judge.expect(Expectations::of(config));
        let (health, changes) = self.judge.judge(&evidence, now);
        self.monitor.set_health(health);
        for change in changes {
            match change {
                Change::Began(problem) => log_beginning(&problem),
                Change::Ended { name, lasted } => log_end(&name, lasted),
            }
        }
    }

    fn stalled_log(&mut self, now: Timestamp) -> Option<Symptom> {
        let counts = logging::counts();
        self.monitor.set_log_drops(counts.dropped);
        if counts.waiting == 0 || counts.written != self.log_written {
            self.log_written = counts.written;
            self.log_kept_up = now;
        }
        let cause = "nothing reads the log, so its entries wait and are then dropped";
        let fix = "read the daemon's standard error, or restart systemd-journald";
        (now.since(self.log_kept_up) > LOG_PATIENCE).then(|| Symptom::new("log", cause, fix))
    }
}

fn log_beginning(problem: &Problem) {
    let name = problem.name.as_str();
    let entry = Event::Problem.entry().field("PROBLEM", name).field("CAUSE", &problem.cause).field("FIX", &problem.fix);
    if name == STARTING {
        entry.log(Level::Debug, problem);
        return;
    }
    entry.warn(format_args!("PROBLEM {name}: {problem}"));
    // These problems also have an event of their own.
    let own_event = match name {
        "pairing" => Event::Unpaired,
        "alignment" => Event::Alignment,
        "temperature" => Event::Throttled,
        _ => return,
    };
    own_event.entry().warn(&problem.cause);
}

fn log_end(name: &str, lasted: Duration) {
    let level = if name == STARTING { Level::Debug } else { Level::Info };
    let text = format!("the problem `{name}` is over, after {} s", lasted.as_secs());
    Event::ProblemOver.entry().field("PROBLEM", name).log(level, text);
    if name == "alignment" {
        Event::Alignment.entry().info("the cameras are in register again");
    }
}
