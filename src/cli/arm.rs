//! `pitviper arm` and `pitviper disarm`: override the alarms' schedules.

use std::time::Duration;

use super::arguments::RigFile;
use super::terminal;
use crate::config::Config;
use crate::daemon;
use crate::domain::{Arming, Timestamp};
use crate::error::{Result, bad_input, failure};
use crate::history::write_arming;

const CONFIRM_WITHIN: Duration = Duration::from_secs(10);
const ASK_EVERY: Duration = Duration::from_millis(100);

/// The arguments of `pitviper arm`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rig: RigFile,
    /// Let each alarm follow its schedule again
    #[arg(long)]
    schedule: bool,
}

pub fn arm(arguments: &Arguments) -> Result<()> {
    set(&arguments.rig, if arguments.schedule { Arming::Schedule } else { Arming::Armed })
}

pub fn disarm(rig: &RigFile) -> Result<()> {
    set(rig, Arming::Disarmed)
}

fn set(rig: &RigFile, arming: Arming) -> Result<()> {
    let config = rig.load_as_the_service()?;
    if config.alarms.is_empty() {
        return Err(bad_input!(
            "{} has no `alarms`; add some, or name another rig with --config",
            rig.config.display()
        ));
    }
    let is_running = daemon::ask_near_misses(&config)?.is_some();
    let folder = config.alarms_folder();
    write_arming(&folder, arming)
        .map_err(|error| failure!("cannot write in {}: {error}. For the service's rig, use sudo", folder.display()))?;
    if is_running {
        confirm(&config, arming)?;
    }
    let when = if is_running { "" } else { ", from its next start: no daemon is running" };
    let mut text = format!("{}: {}{when}.", config.name, arming.in_words());
    if arming == Arming::Disarmed {
        text += &disarming_notes(&config);
    }
    terminal::print(text)?;
    Ok(())
}

fn confirm(config: &Config, arming: Arming) -> Result<()> {
    let began = Timestamp::now();
    while began.elapsed() < CONFIRM_WITHIN {
        if daemon::ask_status(&config.path)?.alarms.is_some_and(|alarms| alarms.arming == arming) {
            return Ok(());
        }
        std::thread::sleep(ASK_EVERY);
    }
    Err(failure!("the daemon has not taken the change; reload it if `alarms` is new, and look at `pitviper status`"))
}

/// Nobody should silence a fire alarm unawares.
fn disarming_notes(config: &Config) -> String {
    let mut text = String::new();
    for rule in &config.alarms {
        if rule.always_armed {
            text += &format!("\n`{}` stays armed.", rule.name);
        } else if rule.is_on_heat() {
            text +=
                &format!("\nThe heat alarm `{}` is silent too. `always_armed: true` would keep it armed.", rule.name);
        }
    }
    text + "\n`pitviper arm --schedule` ends this."
}
