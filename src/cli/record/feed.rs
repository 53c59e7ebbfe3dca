//! Where recorded pairs come from: the running daemon, else the rig's recordings, else its cameras.

use std::time::Duration;

use crate::cli::terminal::Interrupt;
use crate::config::Config;
use crate::daemon::{Loan, borrow_frames};
use crate::domain::{FrameSet, Timestamp};
use crate::error::{Result, failure};
use crate::rig::{LiveFeed, Playback};

/// With no pair for this long, the cameras are taken to be out.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_millis(200);
const OUT_OF_STEP: &str = "check that both cameras give frames, and their `time_offset_ms`";

/// What came of waiting for a pair.
pub enum Arrival {
    /// In memory of its own.
    Pair(Box<FrameSet>),
    /// None came for a while, or none can, for this reason.
    Outage(String),
    /// Of the recordings, or by an interrupt.
    End,
}

/// An open source of pairs.
pub enum Feed<'a> {
    Daemon(&'a Config),
    /// `alone` counts the latest frames in a row that had no partner.
    Recordings {
        playback: Box<Playback>,
        alone: usize,
    },
    Cameras(LiveFeed),
}

impl<'a> Feed<'a> {
    pub fn open(config: &'a Config) -> Result<Self> {
        if !matches!(borrow_frames(&config.path)?, Loan::NoDaemon) {
            return Ok(Self::Daemon(config));
        }
        if config.is_recorded() {
            return Ok(Self::Recordings { playback: Box::new(Playback::open(config)?), alone: 0 });
        }
        Ok(Self::Cameras(LiveFeed::start(config, PATIENCE)?))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Daemon(_) => "the running daemon",
            Self::Recordings { .. } => "the rig's recordings",
            Self::Cameras(_) => "the cameras",
        }
    }

    pub fn is_live(&self) -> bool {
        !matches!(self, Self::Recordings { .. })
    }

    /// The time by which looks are paced: the clock's for a live pair, and a recorded one's place on its time line.
    pub fn time_of(&self, set: &FrameSet) -> Timestamp {
        if self.is_live() { Timestamp::now() } else { set.captured() }
    }

    /// The first pair, or why there is none.
    pub fn first_pair(&mut self, interrupt: &Interrupt) -> Result<FrameSet> {
        match self.next_pair(Timestamp::from_nanos(i64::MIN), interrupt)? {
            Arrival::Pair(set) => Ok(*set),
            Arrival::Outage(why) => Err(failure!("{why}")),
            Arrival::End => Err(failure!("{} gave no pair; {OUT_OF_STEP}", self.name())),
        }
    }

    /// The next pair from the time `due` on. A folder's stills have no time, and are all given.
    pub fn next_pair(&mut self, due: Timestamp, interrupt: &Interrupt) -> Result<Arrival> {
        if interrupt.has_come() {
            return Ok(Arrival::End);
        }
        if self.is_live() {
            std::thread::sleep(due.since(Timestamp::now()));
        }
        let arrival = |set: FrameSet| Arrival::Pair(Box::new(set.copied()));
        match self {
            Self::Daemon(config) => borrow_pair(config, interrupt),
            Self::Recordings { playback, alone } => {
                while let Some(set) = playback.next_set()? {
                    *alone = if set.both().is_some() { 0 } else { *alone + 1 };
                    if is_in_step(&set) && (set.is_still() || set.captured() >= due) {
                        return Ok(arrival(set));
                    }
                }
                if *alone > 0 {
                    log::warn!("one camera's recording ends early, so the other's last {alone} frames are left out");
                }
                Ok(Arrival::End)
            }
            Self::Cameras(cameras) => {
                cameras.renew();
                while let Some(set) = cameras.next_set_unless(|| interrupt.has_come())? {
                    if is_in_step(&set) {
                        return Ok(arrival(set));
                    }
                }
                if interrupt.has_come() {
                    return Ok(Arrival::End);
                }
                Ok(Arrival::Outage(cameras.trouble().unwrap_or_else(|| format!("no pair comes; {OUT_OF_STEP}"))))
            }
        }
    }
}

fn borrow_pair(config: &Config, interrupt: &Interrupt) -> Result<Arrival> {
    let started = Timestamp::now();
    while !interrupt.has_come() {
        match borrow_frames(&config.path)? {
            Loan::Frames { view_key, .. } if view_key != config.view_key() => {
                return Err(failure!(
                    "the daemon runs with other camera settings, sources or calibration than this recording took from \
                     the rig file; reload the daemon if you have edited that file, and record into a new folder"
                ));
            }
            Loan::Frames { set, .. } if is_in_step(&set) => return Ok(Arrival::Pair(set)),
            Loan::Frames { set, .. } if set.both().is_some() && started.elapsed() < PATIENCE => {}
            Loan::NoDaemon => {
                std::thread::sleep(RETRY_AFTER);
                return Ok(Arrival::Outage("the daemon has stopped; start it again".into()));
            }
            _ if started.elapsed() >= PATIENCE => {
                return Ok(Arrival::Outage("the daemon has no pair to give; `pitviper status` says why".into()));
            }
            Loan::Frames { .. } | Loan::Nothing => std::thread::sleep(RETRY_AFTER),
        }
    }
    Ok(Arrival::End)
}

/// Fusion also takes a slow camera's frame again and again, but a moving object would then be in two places. So the
/// two captures may be no further apart than the faster camera's frames are.
fn is_in_step(set: &FrameSet) -> bool {
    let Some((visible, infrared)) = set.both() else { return false };
    let interval = visible.frame.interval.min(infrared.frame.interval);
    set.is_still() || set.skew().is_some_and(|skew| skew <= interval)
}
