//! The main function of a worker process: it reads one job, does it, and answers on standard output.

use rustix::process::{self, Signal};
use serde::Serialize;

use super::jobs::WorkerJob;
use super::protocol::WorkerMessage;
use super::worker::LAUNCHER_VARIABLE;
use super::{acceptance, build, preflight, tailor};
use crate::error::{Blame, Result, failure};

const NICENESS: i32 = 10;
/// The highest `oom_score_adj`, which makes this process the kernel's first choice when memory runs out.
const OOM_KILL_FIRST: &str = "1000";

/// The whole life of a worker. `parent` is the id of the process that says it started this one.
pub fn worker_main(parent: i32) -> Result<()> {
    // Best effort, all three: end with the parent, be the first to go when memory runs out, and leave it the CPU.
    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    let _ = std::fs::write("/proc/self/oom_score_adj", OOM_KILL_FIRST);
    let _ = process::nice(NICENESS);

    // A launcher may stand between the two processes.
    let has_launcher = std::env::var_os(LAUNCHER_VARIABLE).is_some();
    let actual_parent = process::getppid().map(|pid| pid.as_raw_nonzero().get());
    if !has_launcher && actual_parent != Some(parent) {
        return Err(failure!("`worker` is started by pitviper itself"));
    }

    end_at_any_shortage();
    let input = std::io::stdin().lock();
    let job = serde_json::from_reader(input).map_err(|error| failure!("the job is unreadable: {error}"))?;
    WorkerMessage::Begun.send();
    let answer = match job {
        WorkerJob::Preflight(job) => preflight::examine(&job).and_then(to_json),
        WorkerJob::Tailor(job) => tailor::in_worker(&job).and_then(to_json),
        WorkerJob::Build(job) => build::build_engine(&job).and_then(to_json),
        WorkerJob::Test(job) => acceptance::test_engine(job).and_then(to_json),
    };
    WorkerMessage::Done(answer).send();
    Ok(())
}

/// tract panics when an allocation fails. Its panics are caught and taken for facts about the model, which this one is
/// not, so it ends the process. The parent learns why from what was printed.
fn end_at_any_shortage() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let text = panic.payload_as_str().unwrap_or_default();
        if Blame::of_library_text(text) == Blame::System {
            eprintln!("{text}");
            std::process::exit(1);
        }
        print_panic(panic);
    }));
}

fn to_json(answer: impl Serialize) -> Result<serde_json::Value> {
    serde_json::to_value(answer).map_err(|error| failure!("{error}"))
}
