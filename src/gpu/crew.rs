//! Threads that join in a job of a fraction of a millisecond. One core cannot draw all of the memory's bandwidth.
//!
//! A general pool such as rayon waits for every task that it has handed out, and waking a thread takes about as long
//! as the whole job. Here the caller starts at once, and never waits for a helper that has not begun.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::error::lock;

const MAX_HELPERS: usize = 3;
/// The caller waits this long without sleeping for the helpers' last pieces.
const LAST_PIECE: Duration = Duration::from_micros(100);

type Job<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Board {
    job: Option<Job<'static>>,
    /// Counts the jobs, so that a helper joins each only once.
    posted: u64,
    panicked: bool,
    dismissed: bool,
}

#[derive(Default)]
struct Shared {
    board: Mutex<Board>,
    /// The helpers inside the job. It changes only under the lock.
    busy: AtomicUsize,
    posted: Condvar,
    left: Condvar,
}

pub struct Crew(Arc<Shared>);

impl Crew {
    /// A helper for every second core, so that the cameras' threads keep theirs.
    pub fn for_this_machine() -> Self {
        Self::new(std::thread::available_parallelism().map_or(0, |cores| (cores.get() - 1) / 2).min(MAX_HELPERS))
    }

    fn new(helpers: usize) -> Self {
        let shared = Arc::<Shared>::default();
        for own in std::iter::repeat_n(shared.clone(), helpers) {
            // Jobs get done with any number of helpers.
            let _ = crate::thread::spawn("packing", move || own.help());
        }
        Self(shared)
    }

    /// Calls `job` on this thread, and on each helper that wakes before that call returns. The calls must share out the
    /// work among themselves.
    pub fn run(&mut self, job: Job<'_>) {
        let shared = &*self.0;
        let mut board = lock(&shared.board);
        // SAFETY: a helper takes the job and raises `busy` under the lock. Below, whether or not the job panics, it is
        // withdrawn under the lock and `busy` is awaited, so no helper has it once this function ends.
        board.job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        board.posted += 1;
        drop(board);
        shared.posted.notify_all();
        let own = catch_unwind(AssertUnwindSafe(job));
        lock(&shared.board).job = None;
        let (busy, started) = (|| shared.busy.load(Ordering::Relaxed) > 0, Instant::now());
        while busy() && started.elapsed() < LAST_PIECE {
            std::hint::spin_loop();
        }
        let mut board = shared.left.wait_while(lock(&shared.board), |_| busy()).unwrap_or_else(PoisonError::into_inner);
        let panicked = std::mem::take(&mut board.panicked);
        drop(board);
        own.unwrap_or_else(|panic| resume_unwind(panic));
        assert!(!panicked, "a helper panicked, so the job is incomplete");
    }
}

impl Shared {
    fn help(&self) {
        let (mut board, mut joined) = (lock(&self.board), 0);
        while !board.dismissed {
            let Some(job) = board.job.filter(|_| board.posted != joined) else {
                board = self.posted.wait(board).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            joined = board.posted;
            self.busy.fetch_add(1, Ordering::Relaxed);
            drop(board);
            let panicked = catch_unwind(AssertUnwindSafe(job)).is_err();
            board = lock(&self.board);
            board.panicked |= panicked;
            if self.busy.fetch_sub(1, Ordering::Relaxed) == 1 {
                // The caller wants the lock next, and should not find it held through a system call.
                drop(board);
                self.left.notify_one();
                board = lock(&self.board);
            }
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        lock(&self.0.board).dismissed = true;
        self.0.posted.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn every_piece_is_done_once_whoever_turns_up() {
        for helpers in [0, 1, 3] {
            let (mut crew, mut counts) = (Crew::new(helpers), [0; 300]);
            for _ in 0..2000 {
                let pieces = Mutex::new(counts.iter_mut());
                crew.run(&|| std::iter::from_fn(|| lock(&pieces).next()).for_each(|count| *count += 1));
            }
            assert_eq!(counts, [2000; 300]);
        }
    }

    #[test]
    fn a_slow_helper_is_awaited_and_a_panic_on_either_side_reaches_the_caller() {
        let (mut crew, caller) = (Crew::new(1), std::thread::current().id());
        for (caller_panics, helper_panics) in [(true, false), (false, true), (false, false)] {
            let (both, finished) = (Barrier::new(2), Mutex::new(false));
            let job = || {
                both.wait();
                if std::thread::current().id() == caller {
                    return assert!(!caller_panics);
                }
                std::thread::sleep(50 * LAST_PIECE);
                *lock(&finished) = true;
                assert!(!helper_panics);
            };
            let failed = catch_unwind(AssertUnwindSafe(|| crew.run(&job))).is_err();
            assert_eq!((failed, *lock(&finished)), (caller_panics || helper_panics, true));
        }
    }

    #[test]
    fn the_helpers_end_with_their_crew() {
        let crew = Crew::new(3);
        let shared = Arc::downgrade(&crew.0);
        drop(crew);
        let ended = (0..10_000).any(|_| {
            std::thread::sleep(Duration::from_millis(1));
            shared.strong_count() == 0
        });
        assert!(ended);
    }
}
