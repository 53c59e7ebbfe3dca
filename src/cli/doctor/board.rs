//! Checks the Jetson itself: its release, its power mode and its temperature.

use std::path::Path;

use super::findings::{Findings, Level};
use crate::telemetry::jetson::{self, Sensors};

/// The release of Jetson Linux in JetPack 5.1.
const MIN_RELEASE: u32 = 35;

pub fn check(findings: &mut Findings) {
    if !jetson::is_jetson() {
        findings.add("machine", Level::Ok, format!("not a Jetson ({})", std::env::consts::ARCH));
        return;
    }
    check_release(findings);

    let root = jetson::root();
    let sensors = Sensors::read(&root);
    if let Some(mode) = &sensors.power_mode {
        check_power_mode(findings, mode, &root);
    }
    if jetson::has_forbidden_rails(&root) {
        let text = "this user may not read the power rails, so no watts are shown. Run this with sudo. The service \
                    is let in at each start: `sudo systemctl restart pitviper`";
        findings.add("power", Level::Warning, text);
    }
    if sensors.throttled {
        findings.add("sensors", Level::Warning, format!("{sensors}; check the fan and the airflow"));
    } else {
        findings.add("sensors", Level::Ok, sensors);
    }
}

fn check_release(findings: &mut Findings) {
    let (name, release) = jetson::board();
    let name = name.unwrap_or_else(|| "a Jetson".into());
    match release {
        Some(release) if release < MIN_RELEASE => {
            let cause = format!("{name} runs Jetson Linux {release}, which is JetPack 4 or an early 5");
            findings.add("machine", Level::Failure, format!("{cause}. Flash JetPack 5.1 or later"));
        }
        Some(release) => findings.add("machine", Level::Ok, format!("{name}, Jetson Linux {release}")),
        None => findings.add("machine", Level::Ok, format!("{name}, Jetson Linux of unknown release")),
    }
}

fn check_power_mode(findings: &mut Findings, current: &str, root: &Path) {
    let modes = jetson::power_modes(root);
    let Some((fastest_id, fastest)) = modes.into_iter().max_by_key(|(_, name)| Speed::of_mode(name)) else {
        return;
    };
    if Speed::of_mode(current) < Speed::of_mode(&fastest) {
        let fix = format!("if the power supply and cooling allow, `sudo nvpmodel -m {fastest_id}` selects {fastest}");
        findings.add("power mode", Level::Warning, format!("{current} is not the fastest mode; {fix}"));
    } else {
        findings.add("power mode", Level::Ok, current);
    }
}

/// Ranks power modes by what their names say, because mode 0 is not the fastest on a Xavier NX. The fields are compared
/// in their order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Speed {
    is_maxn: bool,
    watts: Option<u32>,
    cores: Option<u32>,
    is_super: bool,
}

impl Speed {
    /// `name` is such as `MODE_20W_6CORE` or `MAXN_SUPER`.
    fn of_mode(name: &str) -> Self {
        Self {
            is_maxn: name.contains("MAXN"),
            watts: number_with_unit(name, "W"),
            cores: number_with_unit(name, "CORE"),
            is_super: name.contains("SUPER"),
        }
    }
}

fn number_with_unit(mode_name: &str, unit: &str) -> Option<u32> {
    mode_name.split('_').find_map(|part| {
        let digits = part.strip_suffix(unit)?;
        digits.parse().ok()
    })
}
