//! Turns symptoms into problems that do not flap, and those into the verdict.

use std::collections::BTreeMap;
use std::time::Duration;

use super::evidence::{Evidence, Expectations, History};
use super::{rate, rules};
use crate::domain::{Health, Problem, Symptom, Timestamp, redact};

/// A problem ends once its symptom has been away for the first of these. Each time that it comes back within the
/// second, that wait doubles, up to the second. So a fault that comes and goes stays one problem.
const FIRST_CALM: Duration = Duration::from_secs(2);
const LONGEST_CALM: Duration = Duration::from_secs(30);
/// These end by the operator's own act or with the start, so they cannot flap, and end at once.
const END_AT_ONCE: [&str; 5] = ["engine", "model", "reading", "reload", rules::STARTING];

/// A problem that has begun or ended, for the log.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Began(Problem),
    Ended { name: String, lasted: Duration },
}

struct Open {
    problem: Problem,
    began: Timestamp,
    last_seen: Timestamp,
    /// How long the symptom must stay away.
    calm: Duration,
}

/// A problem that has ended, and may yet come back.
struct Recent {
    ended: Timestamp,
    calm: Duration,
}

/// The only place where health is decided.
#[derive(Default)]
pub struct Judge {
    expected: Expectations,
    history: History,
    /// When a camera was last seen to be down.
    last_outage: Timestamp,
    open: BTreeMap<String, Open>,
    recent: BTreeMap<String, Recent>,
}

impl Judge {
    /// Other expectations are judged afresh.
    pub fn expect(&mut self, expected: Expectations) {
        if expected != self.expected {
            self.expected = expected;
            self.history.clear();
        }
    }

    /// Called about twice a second, and whenever something has happened that the operator waits to see.
    pub fn judge(&mut self, evidence: &Evidence, now: Timestamp) -> (Health, Vec<Change>) {
        self.history.record(evidence, now, rate::window(&self.expected));
        if evidence.cameras.present().any(|(_, camera)| !camera.state.is_up()) {
            self.last_outage = now;
        }
        let mut symptoms = rules::symptoms(evidence, &self.history, &self.expected, now);
        let mut measured = None;
        if let Some(achieved) = rate::undisturbed(evidence, &self.history, &self.expected, self.last_outage) {
            let rate = rate::measure(&achieved, &evidence.latency, &self.expected);
            symptoms.extend(rate::symptom(&rate, &achieved, &self.expected));
            measured = Some(rate);
        }
        symptoms.extend_from_slice(&evidence.symptoms);

        let mut changes = self.open_problems(&symptoms, now);
        changes.extend(self.close_problems(&symptoms, now));
        let health = Health {
            healthy: self.open.is_empty(),
            detecting: rules::is_detecting(evidence, &self.expected, now),
            problems: self.open.values().map(|open| open.problem.clone()).collect(),
            rate: measured,
        };
        (health, changes)
    }

    fn open_problems(&mut self, symptoms: &[Symptom], now: Timestamp) -> Vec<Change> {
        self.recent.retain(|_, recent| now.since(recent.ended) < LONGEST_CALM);
        let mut changes = Vec::new();
        for (index, symptom) in symptoms.iter().enumerate() {
            // Of several symptoms with one name, the first is the most exact.
            if symptoms[..index].iter().any(|earlier| earlier.name == symptom.name) {
                continue;
            }
            let cause = redact(&symptom.cause);
            let fix = redact(&symptom.fix);
            if let Some(open) = self.open.get_mut(&symptom.name) {
                open.problem.cause = cause;
                open.problem.fix = fix;
                open.last_seen = now;
                continue;
            }
            let since = humantime::format_rfc3339_seconds(now.wall()).to_string();
            let problem = Problem { name: symptom.name.clone(), cause, fix, since };
            changes.push(Change::Began(problem.clone()));
            let calm = self.calm_for(&symptom.name);
            self.open.insert(symptom.name.clone(), Open { problem, began: now, last_seen: now, calm });
        }
        changes
    }

    fn calm_for(&self, name: &str) -> Duration {
        if END_AT_ONCE.contains(&name) {
            return Duration::ZERO;
        }
        self.recent.get(name).map_or(FIRST_CALM, |recent| (recent.calm * 2).min(LONGEST_CALM))
    }

    fn close_problems(&mut self, symptoms: &[Symptom], now: Timestamp) -> Vec<Change> {
        let is_over = |name: &String, open: &mut Open| {
            let gone = !symptoms.iter().any(|symptom| symptom.name == *name);
            gone && now.since(open.last_seen) >= open.calm
        };
        let mut changes = Vec::new();
        for (name, open) in self.open.extract_if(.., is_over) {
            self.recent.insert(name.clone(), Recent { ended: now, calm: open.calm });
            changes.push(Change::Ended { name, lasted: now.since(open.began) });
        }
        changes
    }
}
