//! Checks that there is enough disk space and memory to build an engine.

use std::path::Path;

use rustix::fs::Access;

use super::findings::{Findings, Level};
use crate::config::{Config, EngineConfig};
use crate::telemetry::jetson;

const MIN_DISK_MB: u64 = 512;
const BYTES_PER_MB: u64 = 1 << 20;
const SERVICE_STATE_DIR: &str = "/var/lib/pitviper";

/// Without a rig file, this checks for the service's defaults.
pub fn check(findings: &mut Findings, config: Option<&Config>) {
    match config {
        Some(config) => {
            check_disk(findings, &config.state_dir);
            check_memory(findings, &config.model.engine);
        }
        None => {
            check_disk(findings, Path::new(SERVICE_STATE_DIR));
            check_memory(findings, &EngineConfig::default());
        }
    }
}

fn check_disk(findings: &mut Findings, state_dir: &Path) {
    // The folder is made on first use, so the nearest one that exists stands in for it.
    let existing = state_dir.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/"));
    let free_mb = free_disk_mb(existing);
    let name = state_dir.display();
    if free_mb < MIN_DISK_MB {
        let text = format!("only {free_mb} MB are free for {name}; free {MIN_DISK_MB} MB, or change `state_dir`");
        findings.add("disk", Level::Warning, text);
    } else if let Err(error) = rustix::fs::access(existing, Access::WRITE_OK) {
        let fix = "For the service's view, run `sudo -u pitviper pitviper doctor`";
        findings.add("disk", Level::Warning, format!("this user cannot write in {name}: {error}. {fix}"));
    } else {
        findings.add("disk", Level::Ok, format!("{free_mb} MB free for {name}"));
    }
}

/// A file system that cannot be asked counts as full.
fn free_disk_mb(folder: &Path) -> u64 {
    let Ok(disk) = rustix::fs::statvfs(folder) else {
        return 0;
    };
    disk.f_bavail.saturating_mul(disk.f_frsize) / BYTES_PER_MB
}

fn check_memory(findings: &mut Findings, engine: &EngineConfig) {
    let Some(available_mb) = jetson::available_mb() else {
        return;
    };
    let needed_mb = engine.build_memory_mb as f32;
    if available_mb < needed_mb {
        let cause = format!("{available_mb:.0} MB are available, and a build may take {needed_mb}");
        findings.add("memory", Level::Warning, format!("{cause}; stop the desktop or add swap"));
    } else {
        findings.add("memory", Level::Ok, format!("{available_mb:.0} MB available"));
    }
}
