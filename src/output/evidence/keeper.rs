//! Writes the alarms to the disk. Between alarms it writes nothing.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::clip::Clip;
use super::footage::Footage;
use crate::config::{Config, EvidenceConfig};
use crate::domain::{Alarm, AlarmState, Message, Symptom, Timestamp};
use crate::error::Result;
use crate::history::{Archive, Limits, Record, Shelf};
use crate::output::contract::{CAPACITY_FOR_ALARMS, Delivery, Launcher, Output, OutputServices};
use crate::output::problem::{clear_problem, raise_problem};
use crate::output::queue::Waker;
use crate::output::report::Report;
use crate::telemetry::{Event, Monitor};

const NAME: &str = "evidence";
/// The most clips that are recorded at once. The moments of further alarms are in those.
const MAX_CLIPS: usize = 32;
/// How often old alarms are deleted, and the folder is checked for the next one.
const REVIEW_EVERY: Duration = Duration::from_secs(5);
/// A failed write is a problem for at least this long.
const FAILURE_LASTS: Duration = Duration::from_secs(60);
const BYTES_PER_MB: f64 = 1_048_576.0;
const DAY_S: f64 = 86_400.0;

/// What the keeper needs of the rig file.
pub struct KeeperSettings {
    shelf: Shelf,
    limits: Limits,
    /// Absent if only the records are kept.
    evidence: Option<EvidenceConfig>,
}

/// An alarm whose record or clip is not finished.
struct Case {
    /// Absent once the alarm has ended.
    record: Option<Record>,
    clip: Option<Clip>,
}

/// The output that keeps the history of alarms.
pub struct Keeper {
    evidence: Option<EvidenceConfig>,
    archive: Archive,
    footage: Arc<Footage>,
    monitor: Arc<Monitor>,
    /// By the alarm's id.
    cases: BTreeMap<Arc<str>, Case>,
    review_due: Timestamp,
    failed: Option<Timestamp>,
}

impl Output for Keeper {
    type Settings = KeeperSettings;
    const NAME: &'static str = NAME;
    const SWITCH: Option<&'static str> = Some("evidence");
    const CAPACITY: usize = CAPACITY_FOR_ALARMS;
    const STOP_WITHIN: Duration = Duration::from_secs(5);
    const EXCLUSIVE: bool = true;
    /// The rig does not wait for the disk.
    const OPEN_WITHIN: Option<Duration> = None;

    /// It is on in every rig, so that a reload which removes the last rule still stores the end of its alarm.
    fn read_settings(config: &Config, _: Launcher) -> Result<Option<KeeperSettings>> {
        let evidence = config.evidence();
        let EvidenceConfig { keep_days, max_mb, .. } = config.evidence_limits();
        let limits =
            Limits { max_bytes: (max_mb * BYTES_PER_MB) as u64, max_age: Duration::from_secs_f64(keep_days * DAY_S) };
        Ok(Some(KeeperSettings { shelf: Shelf { folder: config.alarms_folder() }, limits, evidence }))
    }

    fn open(settings: KeeperSettings, services: &OutputServices, _: Waker) -> Result<Self> {
        Ok(Self {
            evidence: settings.evidence,
            archive: Archive::open(settings.shelf, settings.limits),
            footage: services.footage.clone(),
            monitor: services.monitor.clone(),
            cases: BTreeMap::new(),
            review_due: Timestamp::default(),
            failed: None,
        })
    }

    fn deliver(&mut self, report: Report) -> Delivery {
        let Some(message) = &report.message else { return Delivery::Skipped };
        if message.alarms.is_empty() && report.picture.is_none() {
            return Delivery::Skipped;
        }
        for alarm in &message.alarms {
            let stored = match alarm.state {
                AlarmState::Start => self.start(alarm, message, report.time),
                AlarmState::End => self.end(alarm, message, report.time),
            };
            self.note(stored);
        }
        if let Some(picture) = report.picture.as_ref().filter(|_| self.evidence.is_some()) {
            for id in &picture.alarm_ids {
                let stored = self.archive.put_snapshot(id, picture.jpeg());
                self.note(stored);
            }
        }
        if !message.alarms.is_empty() {
            self.store_near_misses();
        }
        Delivery::Done
    }

    fn tick(&mut self, now: Timestamp) {
        self.advance_clips(now, Clip::is_complete);
        if now >= self.review_due {
            self.review_due = now + REVIEW_EVERY;
            self.review(now);
        }
        self.monitor.set_evidence(self.archive.revision, self.archive.used_bytes());
    }

    fn reconfigure(&mut self, settings: KeeperSettings) -> Result<()> {
        self.archive.limits = settings.limits;
        self.evidence = settings.evidence;
        if self.evidence.is_none() {
            self.footage.clear();
        }
        self.failed = None;
        self.review_due = Timestamp::default();
        Ok(())
    }

    fn close(mut self) {
        self.advance_clips(Timestamp::now(), |_| true);
        self.store_near_misses();
    }
}

impl Keeper {
    fn start(&mut self, alarm: &Alarm, message: &Message, time: Timestamp) -> io::Result<()> {
        let record = Record::new(alarm, message);
        self.archive.begin(&alarm.id);
        let stored = self.archive.put_record(&record);
        let clip = self.start_clip(time);
        self.cases.insert(alarm.id.clone(), Case { record: Some(record), clip });
        stored
    }

    fn start_clip(&mut self, time: Timestamp) -> Option<Clip> {
        let EvidenceConfig { pre_s, post_s, .. } = self.evidence?;
        if self.cases.values().filter(|case| case.clip.is_some()).count() >= MAX_CLIPS {
            let text =
                format!("an alarm gets no clip, because {MAX_CLIPS} are being written; theirs show the same time");
            Event::Output.entry().field("OUTPUT", NAME).warn(text);
            return None;
        }
        let clip = Clip::start(time, Duration::from_secs_f64(pre_s), Duration::from_secs_f64(post_s));
        clip.inspect_err(|error| self.note(Err(io::Error::other(error.to_string())))).ok()
    }

    /// An alarm without a case was started by an earlier run.
    fn end(&mut self, alarm: &Alarm, message: &Message, time: Timestamp) -> io::Result<()> {
        let mut record = None;
        if let Some(case) = self.cases.get_mut(&alarm.id) {
            record = case.record.take();
            case.clip.iter_mut().for_each(|clip| clip.alarm_ended(time));
        }
        let Some(mut record) = record.or_else(|| self.archive.record(&alarm.id)) else { return Ok(()) };
        record.end(alarm, message);
        self.archive.put_record(&record)
    }

    /// Writes what the clips have ready, finishes those for which `is_over` holds, and closes the finished cases.
    fn advance_clips(&mut self, now: Timestamp, is_over: fn(&Clip) -> bool) {
        for (id, mut case) in std::mem::take(&mut self.cases) {
            if let Some(clip) = case.clip.take() {
                let going_on = self.advance_clip(&id, clip, now, is_over);
                case.clip = going_on.unwrap_or_else(|error| {
                    self.note(Err(error));
                    None
                });
            }
            if case.record.is_some() || case.clip.is_some() {
                self.cases.insert(id, case);
            } else {
                self.archive.release(&id);
            }
        }
    }

    /// Gives the clip back if it goes on. After an error its file ends with the last fragment that was written.
    fn advance_clip(
        &mut self,
        id: &str,
        mut clip: Clip,
        now: Timestamp,
        is_over: fn(&Clip) -> bool,
    ) -> io::Result<Option<Clip>> {
        let mut fragments = clip.advance(&self.footage, now).map_err(io::Error::other)?;
        let mut going_on = Some(clip);
        if let Some(clip) = going_on.take_if(|clip| is_over(clip)) {
            fragments.extend(clip.finish());
        }
        if !fragments.is_empty() {
            self.archive.extend_clip(id, &fragments)?;
        }
        Ok(going_on)
    }

    /// They stay in memory until they are on the disk.
    fn store_near_misses(&mut self) {
        let unsaved = self.monitor.near_misses.unsaved();
        let Some(newest) = unsaved.last().cloned() else { return };
        let stored = self.archive.put_near_misses(unsaved);
        if stored.is_ok() {
            self.monitor.near_misses.forget_through(&newest);
        }
        self.note(stored);
    }

    /// Finds a full or closed folder before an alarm needs it, without writing.
    fn review(&mut self, now: Timestamp) {
        let expired = self.archive.expire(SystemTime::now());
        self.note(expired);
        let readiness = if self.evidence.is_some() { self.archive.check_room() } else { Ok(()) };
        match readiness {
            Err(error) => raise_problem(&self.monitor, self.symptom(&error)),
            Ok(()) if self.failed.is_some_and(|failed| now.since(failed) < FAILURE_LASTS) => {}
            Ok(()) => clear_problem(&self.monitor, NAME),
        }
    }

    fn note(&mut self, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            self.failed = Some(Timestamp::now());
            raise_problem(&self.monitor, self.symptom(&error));
        }
    }

    fn symptom(&self, error: &io::Error) -> Symptom {
        let (why, fix) = match error.kind() {
            ErrorKind::StorageFull => ("the disk is full".into(), "free some space, or move `state_dir`"),
            ErrorKind::QuotaExceeded => {
                ("the alarms that are going on fill `max_mb`".into(), "raise `evidence.max_mb`")
            }
            _ => (error.to_string(), "check `state_dir`, and that the daemon's user may write there"),
        };
        let folder = self.archive.folder().display();
        Symptom::new(NAME, format!("evidence cannot be stored in {folder}: {why}. Alarms are still raised"), fix)
    }
}
