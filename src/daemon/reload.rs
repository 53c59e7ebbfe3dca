//! Reads and checks a changed rig file on a thread of its own, before anything of it is applied.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::config::Config;
use crate::engine::JobControl;
use crate::error::{Error, Result, bad_input, failure};
use crate::models::{CacheUse, DetectorSpec, Loader};
use crate::rig::validate_sources;
use crate::sync::Shutdown;

/// Why a rig file is not applied.
pub enum ReloadRefusal {
    RigFile(Error),
    /// The file reads well, but one of its models is refused or does not suit its settings.
    Model(Error),
}

/// The rig file as it is now, if it passes everything that `pitviper check` asks. `running` is the one in use.
pub fn read_checked(running: &Config, shutdown: &Shutdown) -> Result<Config, ReloadRefusal> {
    let check = || {
        let config = read(running).map_err(ReloadRefusal::RigFile)?;
        if !config.has_model() {
            return Ok(config);
        }
        let control = JobControl { shutdown: Some(shutdown), report: &|_| {} };
        let loader = Loader { config: &config, control, sample: &Vec::new, cache_use: CacheUse::KeepModels };
        let examined = loader.examine_models(DetectorSpec::of(&config)).map_err(ReloadRefusal::Model)?;
        examined.settings(&config).map_err(ReloadRefusal::RigFile)?;
        Ok(config)
    };
    catch_unwind(AssertUnwindSafe(check))
        .unwrap_or_else(|_| Err(ReloadRefusal::RigFile(failure!("checking it crashed"))))
}

fn read(running: &Config) -> Result<Config> {
    let config = Config::load(&running.path)?;
    if config.name != running.name || config.state_dir != running.state_dir {
        return Err(bad_input!("`name` and `state_dir` cannot change while the daemon runs; restart it"));
    }
    if config.has_model() != running.has_model() {
        return Err(bad_input!("`model` cannot be added or removed while the daemon runs; restart it"));
    }
    check_sources(&config)?;
    Ok(config)
}

/// For the daemon, what this machine lacks is an error too.
pub fn check_sources(config: &Config) -> Result<()> {
    match validate_sources(config)?.into_iter().next() {
        Some(lack) => Err(lack),
        None => Ok(()),
    }
}
