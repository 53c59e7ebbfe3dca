//! The machine's own state, from sysfs and procfs. Sensors are chosen by name, and any of them may be missing or fail.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The chip that measures up to three power rails, and the one that measures all that a Thor draws.
const RAIL_MONITOR: &str = "ina3221";
const THOR_INPUT_MONITOR: &str = "ina238";

/// Where `/sys`, `/proc`, `/etc` and `/var` are looked for. Tests point it at a made-up Jetson.
pub fn root() -> PathBuf {
    std::env::var_os("PITVIPER_SYSROOT").map_or_else(|| "/".into(), PathBuf::from)
}

fn text(path: impl AsRef<Path>) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned())
}

fn number(path: impl AsRef<Path>) -> Option<f32> {
    text(path)?.parse().ok().filter(|value: &f32| value.is_finite())
}

fn children(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn is_jetson() -> bool {
    root().join("etc/nv_tegra_release").exists()
        || text(root().join("proc/device-tree/compatible")).is_some_and(|names| names.contains("nvidia,tegra"))
}

/// Jetson Linux's own description of its release.
pub fn release_line() -> Option<String> {
    Some(text(root().join("etc/nv_tegra_release"))?.lines().next()?.into())
}

/// The board's name and the major release of Jetson Linux.
pub fn board() -> (Option<String>, Option<u32>) {
    let release = release_line().and_then(|line| line.strip_prefix("# R")?.split(' ').next()?.parse().ok());
    (text(root().join("proc/device-tree/model")), release)
}

fn megabytes(file: &Path, key: &str) -> Option<f32> {
    let lines = text(file)?;
    let value = lines.lines().find_map(|line| line.strip_prefix(key))?;
    let kilobytes: f32 = value.split_whitespace().next()?.parse().ok()?;
    Some((kilobytes / 102.4).round() / 10.0)
}

pub fn resident_mb() -> f32 {
    megabytes(Path::new("/proc/self/status"), "VmRSS:").unwrap_or(0.0)
}

pub fn peak_resident_mb() -> f32 {
    megabytes(Path::new("/proc/self/status"), "VmHWM:").unwrap_or(0.0)
}

pub fn available_mb() -> Option<f32> {
    megabytes(&root().join("proc/meminfo"), "MemAvailable:")
}

/// One reading of the Jetson's temperatures, load and power.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sensors {
    /// By zone: `cpu`, `gpu` and so on.
    pub temperatures_c: BTreeMap<String, f32>,
    /// From 0 to 1.
    pub gpu_load: Option<f32>,
    /// By rail. `VDD_IN`, where it exists, is the whole module, and a Thor's `VIN` the whole board.
    pub power_w: BTreeMap<String, f32>,
    pub power_mode: Option<String>,
    /// The CPU or the GPU is being slowed down to cool it.
    pub throttled: bool,
}

impl Sensors {
    pub fn read(root: &Path) -> Self {
        let mut sensors = Self { gpu_load: gpu_load(root), power_mode: power_mode(root), ..Self::default() };
        for device in children(root.join("sys/class/thermal")) {
            sensors.read_thermal_device(&device);
        }
        for monitor in power_monitors(root, RAIL_MONITOR) {
            sensors.power_w.extend((1..=3).filter_map(|rail| power_rail(&monitor, rail)));
        }
        for monitor in power_monitors(root, THOR_INPUT_MONITOR) {
            if let Some(microwatts) = number(monitor.join("power1_input")) {
                sensors.power_w.insert("VIN".into(), microwatts / 1e6);
            }
        }
        sensors
    }

    /// The device is a thermal zone, or something that cools one.
    fn read_thermal_device(&mut self, device: &Path) {
        let kind = text(device.join("type")).unwrap_or_default().to_lowercase();
        // A zone that is powered off reads -256 degrees, and the PMIC's always reads 100.
        if let Some(millidegrees) = number(device.join("temp"))
            && millidegrees > -100_000.0
            && !kind.contains("pmic")
        {
            let zone = kind.trim_end_matches("-thermal").trim_end_matches("-therm");
            self.temperatures_c.insert(zone.into(), millidegrees / 1000.0);
        }
        let cools_by_slowing = ["cpufreq", "devfreq", "balanced", "throttle"].iter().any(|word| kind.contains(word));
        if cools_by_slowing && number(device.join("cur_state")).is_some_and(|state| state > 0.0) {
            self.throttled = true;
        }
    }

    /// The names and values of the summary's journal fields.
    pub fn fields(&self) -> Vec<(String, String)> {
        let mut fields = Vec::new();
        for (zone, celsius) in &self.temperatures_c {
            fields.push((format!("TEMP_{zone}_C"), format!("{celsius:.1}")));
        }
        for (rail, watts) in &self.power_w {
            fields.push((format!("POWER_{rail}_W"), format!("{watts:.2}")));
        }
        if let Some(load) = self.gpu_load {
            fields.push(("GPU_LOAD".into(), load.to_string()));
        }
        if let Some(mode) = &self.power_mode {
            fields.push(("POWER_MODE".into(), mode.clone()));
        }
        fields.push(("THROTTLED".into(), u8::from(self.throttled).to_string()));
        fields
    }
}

fn gpu_load(root: &Path) -> Option<f32> {
    let is_gpu =
        |device: &PathBuf| ["gv11b", "ga10b", "gpu"].iter().any(|name| device.to_string_lossy().ends_with(name));
    let files = children(root.join("sys/class/devfreq")).filter(is_gpu).map(|device| device.join("device/load"));
    let permille = files.chain([root.join("sys/devices/gpu.0/load")]).find_map(number)?;
    Some(permille / 1000.0)
}

fn power_monitors(root: &Path, chip: &str) -> Vec<PathBuf> {
    let is_chip = |monitor: &PathBuf| text(monitor.join("name")).as_deref() == Some(chip);
    children(root.join("sys/class/hwmon")).filter(is_chip).collect()
}

/// Whether there are power rails that this user may not read, as on JetPack 5.
pub fn has_forbidden_rails(root: &Path) -> bool {
    let is_forbidden = |file| std::fs::File::open(file).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    power_monitors(root, RAIL_MONITOR).iter().any(|monitor| is_forbidden(monitor.join("in1_input")))
}

/// The rail's name and its watts.
fn power_rail(monitor: &Path, rail: u32) -> Option<(String, f32)> {
    let name = text(monitor.join(format!("in{rail}_label")))?;
    let millivolts = number(monitor.join(format!("in{rail}_input")))?;
    let milliamps = number(monitor.join(format!("curr{rail}_input")))?;
    Some((name, millivolts * milliamps / 1e6))
}

impl std::fmt::Display for Sensors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut parts = Vec::new();
        if let Some((zone, celsius)) = self.temperatures_c.iter().max_by(|(_, a), (_, b)| a.total_cmp(b)) {
            parts.push(format!("{zone} {celsius:.0} °C"));
        }
        if let Some(load) = self.gpu_load {
            parts.push(format!("GPU load {:.0}%", load * 100.0));
        }
        if !self.power_w.is_empty() {
            let whole = self.power_w.get("VDD_IN").or(self.power_w.get("VIN"));
            let watts = whole.copied().unwrap_or_else(|| self.power_w.values().sum());
            parts.push(format!("{watts:.1} W"));
        }
        parts.extend(self.power_mode.clone());
        if self.throttled {
            parts.push("THROTTLED".into());
        }
        f.write_str(&parts.join(", "))
    }
}

/// The number and name of each mode in nvpmodel's configuration.
pub fn power_modes(root: &Path) -> Vec<(u32, String)> {
    let mode = |line: &str| {
        let id = value_after("ID=", line)?.parse().ok()?;
        Some((id, value_after("NAME=", line)?.to_owned()))
    };
    let configuration = text(root.join("etc/nvpmodel.conf")).unwrap_or_default();
    configuration.lines().filter(|line| line.trim_start().starts_with("< POWER_MODEL")).filter_map(mode).collect()
}

/// The rest of the word that starts with `key`.
fn value_after<'a>(key: &str, line: &'a str) -> Option<&'a str> {
    let value = line.split_whitespace().find_map(|word| word.strip_prefix(key))?;
    Some(value.trim_end_matches('>'))
}

fn power_mode(root: &Path) -> Option<String> {
    let status = text(root.join("var/lib/nvpmodel/status"))?;
    let id: u32 = value_after("pmode:", &status)?.parse().ok()?;
    match power_modes(root).into_iter().find(|(other, _)| *other == id) {
        Some((_, name)) => Some(name),
        None => Some(format!("mode {id}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const XAVIER: [(&str, &str); 19] = [
        ("sys/class/thermal/thermal_zone0/type", "CPU-therm"),
        ("sys/class/thermal/thermal_zone0/temp", "48500"),
        ("sys/class/thermal/thermal_zone1/type", "gpu-thermal"),
        ("sys/class/thermal/thermal_zone1/temp", "51000"),
        ("sys/class/thermal/thermal_zone2/type", "PMIC-Die"),
        ("sys/class/thermal/thermal_zone2/temp", "100000"),
        ("sys/class/thermal/thermal_zone3/type", "cv0-thermal"),
        ("sys/class/thermal/thermal_zone3/temp/unreadable", ""),
        ("sys/class/thermal/thermal_zone4/type", "CV1-therm"),
        ("sys/class/thermal/thermal_zone4/temp", "-256000"),
        ("sys/class/thermal/cooling_device0/type", "pwm-fan"),
        ("sys/class/thermal/cooling_device0/cur_state", "2"),
        ("sys/class/devfreq/17000000.gv11b/device/load", "734"),
        ("sys/class/hwmon/hwmon4/name", "ina3221"),
        ("sys/class/hwmon/hwmon4/in1_label", "VDD_IN"),
        ("sys/class/hwmon/hwmon4/in1_input", "5000"),
        ("sys/class/hwmon/hwmon4/curr1_input", "2200"),
        ("var/lib/nvpmodel/status", "pmode:0008 fmode:quiet"),
        ("etc/nvpmodel.conf", "< POWER_MODEL ID=8 NAME=MODE_20W_6CORE >"),
    ];

    #[test]
    fn a_made_up_xavier_is_read_by_name_and_its_broken_zones_are_skipped() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, content: &str| {
            crate::store::write(&root.path().join(path), &[content.as_bytes(), b"\n"]).unwrap();
        };
        for (path, content) in XAVIER {
            write(path, content);
        }
        let sensors = Sensors::read(root.path());
        assert_eq!(sensors.temperatures_c.keys().collect::<Vec<_>>(), ["cpu", "gpu"]);
        assert_eq!(sensors.to_string(), "gpu 51 °C, GPU load 73%, 11.0 W, MODE_20W_6CORE");
        write("sys/class/thermal/cooling_device1/type", "thermal-cpufreq-0");
        write("sys/class/thermal/cooling_device1/cur_state", "3");
        assert!(Sensors::read(root.path()).throttled);
    }

    #[test]
    fn a_thors_input_is_its_whole_power() {
        let root = tempfile::tempdir().unwrap();
        for (file, content) in [
            ("hwmon1/name", "ina3221"),
            ("hwmon1/in1_label", "VDD_GPU"),
            ("hwmon1/in1_input", "20000"),
            ("hwmon1/curr1_input", "300"),
            ("hwmon2/name", "ina238"),
            ("hwmon2/power1_input", "24500000"),
        ] {
            crate::store::write(&root.path().join("sys/class/hwmon").join(file), &[content.as_bytes()]).unwrap();
        }
        assert_eq!(Sensors::read(root.path()).to_string(), "24.5 W");
    }
}
