//! Holds back a login that a network camera has refused. Many cameras lock a user out for 30 minutes after five
//! wrong passwords, and then refuse the right one too.
//!
//! The record is the whole process's, since two streams of one camera count towards one lock. Its lock is held only to
//! read or change it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use crate::config::{Address, CameraConfig, Source};
use crate::domain::Timestamp;
use crate::error::{Error, Result};
use crate::store::key_of;
use crate::sync::lock;

/// The wait before each further attempt. The last one is repeated, and outlasts a lock.
const WAITS: [Duration; 3] = [Duration::from_secs(60), Duration::from_secs(10 * 60), Duration::from_secs(35 * 60)];

/// A camera answers a login within this time. Another stream with the same, untried login waits that long.
const ANSWER_TIME: Duration = Duration::from_secs(1);

static RECORD: Mutex<LoginRecord> = Mutex::new(LoginRecord::new());

/// One stream's way into its camera. The fields are hashes, and hold no password.
pub struct Login {
    /// Of the host, the user and the password.
    account: String,
    /// Of those and the path.
    stream: String,
}

impl Login {
    /// `None` for a source that logs in nowhere.
    pub fn of(config: &CameraConfig) -> Result<Option<Self>> {
        Ok(match &config.resolved {
            Source::Rtsp(url) => {
                let password = config.password()?;
                Address::parse(url).map(|address| Self {
                    account: key_of(&address.account(password)),
                    stream: key_of(&address.location(password)),
                })
            }
            Source::Pipeline(text) => Some(Self { account: key_of(text), stream: key_of(text) }),
            _ => None,
        })
    }

    /// Gives the last refusal again, unless it is time for another attempt.
    pub fn ask_leave(&self) -> Result<()> {
        let wait = lock(&RECORD).take_turn(self, Timestamp::now());
        std::thread::sleep(wait);
        lock(&RECORD).ask_leave(self, Timestamp::now())
    }

    pub fn note_refused(&self, error: &Error) {
        lock(&RECORD).note_refused(self, error, Timestamp::now());
    }

    pub fn note_accepted(&self) {
        lock(&RECORD).note_accepted(self);
    }
}

/// Lets every refused login be tried again at once.
pub fn forget_refused_logins() {
    lock(&RECORD).refusals.clear();
}

struct Refusal {
    error: Error,
    retries: usize,
    next_attempt: Timestamp,
}

/// What the cameras have answered so far.
struct LoginRecord {
    /// By account.
    refusals: BTreeMap<String, Refusal>,
    /// The streams whose own last login worked. A user may be allowed one stream and not the other.
    accepted: BTreeSet<String>,
    /// By account, the stream that last tried it before it was known to work, and when.
    trials: BTreeMap<String, (String, Timestamp)>,
}

impl LoginRecord {
    const fn new() -> Self {
        Self { refusals: BTreeMap::new(), accepted: BTreeSet::new(), trials: BTreeMap::new() }
    }

    /// How long to wait for the answer to another stream's attempt.
    fn take_turn(&mut self, login: &Login, now: Timestamp) -> Duration {
        if self.accepted.contains(&login.stream) {
            return Duration::ZERO;
        }
        let of_another = self.trials.get(&login.account).filter(|(stream, _)| *stream != login.stream);
        let wait = of_another.map_or(Duration::ZERO, |&(_, began)| (began + ANSWER_TIME).since(now));
        self.trials.insert(login.account.clone(), (login.stream.clone(), now + wait));
        wait
    }

    fn ask_leave(&mut self, login: &Login, now: Timestamp) -> Result<()> {
        let Some(refusal) = self.refusals.get_mut(&login.account) else { return Ok(()) };
        if self.accepted.contains(&login.stream) {
            return Ok(());
        }
        if now < refusal.next_attempt {
            return Err(refusal.error.clone());
        }
        refusal.retries = (refusal.retries + 1).min(WAITS.len() - 1);
        refusal.next_attempt = now + WAITS[refusal.retries];
        Ok(())
    }

    fn note_refused(&mut self, login: &Login, error: &Error, now: Timestamp) {
        self.accepted.remove(&login.stream);
        let first = Refusal { error: error.clone(), retries: 0, next_attempt: now + WAITS[0] };
        self.refusals.entry(login.account.clone()).or_insert(first);
    }

    fn note_accepted(&mut self, login: &Login) {
        if self.accepted.insert(login.stream.clone()) {
            self.refusals.remove(&login.account);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::failure;

    fn stream(path: &str) -> Login {
        Login { account: "admin".into(), stream: path.into() }
    }

    fn at(second: u64) -> Timestamp {
        Timestamp::from_nanos(0) + Duration::from_secs(second)
    }

    #[test]
    fn two_streams_with_a_wrong_password_share_a_few_attempts_a_day() {
        let mut record = LoginRecord::new();
        let mut attempts = Vec::new();
        for second in 0..7200 {
            for login in [stream("visible"), stream("thermal")] {
                if record.ask_leave(&login, at(second)).is_ok() {
                    record.note_refused(&login, &failure!("refused"), at(second));
                    attempts.push(second / 60);
                }
            }
        }
        assert_eq!(attempts, [0, 1, 11, 46, 81, 116]);
    }

    #[test]
    fn a_stream_that_works_is_not_held_back_by_one_that_is_refused() {
        let mut record = LoginRecord::new();
        record.note_accepted(&stream("visible"));
        record.note_refused(&stream("thermal"), &failure!("refused"), at(0));
        assert_eq!(record.ask_leave(&stream("visible"), at(1)), Ok(()));
        record.note_accepted(&stream("visible"));
        assert_eq!(record.ask_leave(&stream("thermal"), at(2)), Err(failure!("refused")));
    }
}
