//! The machine's own state, from sysfs and procfs. Sensors are chosen by name, and any of them may be missing or fail.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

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

/// The board's name and the major release of Jetson Linux.
pub fn board() -> (Option<String>, Option<u32>) {
    let release = text(root().join("etc/nv_tegra_release"))
        .and_then(|line| line.strip_prefix("# R")?.split(' ').next()?.parse().ok());
    (text(root().join("proc/device-tree/model")), release)
}

fn megabytes(file: &Path, key: &str) -> Option<f32> {
    let kilobytes: f32 =
        text(file)?.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()?;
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sensors {
    /// By zone: `cpu`, `gpu` and so on.
    pub temperatures_c: BTreeMap<String, f32>,
    /// From 0 to 1.
    pub gpu_load: Option<f32>,
    /// By rail. `VDD_IN`, where it exists, is the whole module.
    pub power_w: BTreeMap<String, f32>,
    pub power_mode: Option<String>,
    /// The CPU or the GPU is being slowed down to cool it.
    pub throttled: bool,
}

impl Sensors {
    pub fn read(root: &Path) -> Self {
        let mut sensors = Self { power_mode: power_mode(root), ..Self::default() };
        for device in children(root.join("sys/class/thermal")) {
            let kind = text(device.join("type")).unwrap_or_default().to_lowercase();
            // The PMIC's zone always reads 100 degrees, and a zone that is powered off reads -256.
            if let Some(millis) =
                number(device.join("temp")).filter(|&millis| millis > -100_000.0 && !kind.contains("pmic"))
            {
                sensors
                    .temperatures_c
                    .insert(kind.trim_end_matches("-thermal").trim_end_matches("-therm").into(), millis / 1000.0);
            }
            let slows = ["cpufreq", "devfreq", "balanced", "throttle"].iter().any(|word| kind.contains(word));
            sensors.throttled |= slows && number(device.join("cur_state")).is_some_and(|state| state > 0.0);
        }
        let is_gpu =
            |device: &PathBuf| ["gv11b", "ga10b", "gpu"].iter().any(|name| device.to_string_lossy().ends_with(name));
        let loads = children(root.join("sys/class/devfreq")).filter(is_gpu).map(|device| device.join("device/load"));
        sensors.gpu_load =
            loads.chain([root.join("sys/devices/gpu.0/load")]).find_map(number).map(|permille| permille / 1000.0);
        for monitor in children(root.join("sys/class/hwmon"))
            .filter(|monitor| text(monitor.join("name")).as_deref() == Some("ina3221"))
        {
            sensors.power_w.extend((1..=3).filter_map(|rail| {
                let [millivolts, milliamps] =
                    ["in", "curr"].map(|kind| number(monitor.join(format!("{kind}{rail}_input"))));
                Some((text(monitor.join(format!("in{rail}_label")))?, millivolts? * milliamps? / 1e6))
            }));
        }
        sensors
    }

    pub fn fields(&self) -> Vec<(String, String)> {
        let temperatures =
            self.temperatures_c.iter().map(|(zone, celsius)| (format!("TEMP_{zone}_C"), format!("{celsius:.1}")));
        let mut fields: Vec<_> = temperatures
            .chain(self.power_w.iter().map(|(rail, watts)| (format!("POWER_{rail}_W"), format!("{watts:.2}"))))
            .collect();
        fields.extend(self.gpu_load.map(|load| ("GPU_LOAD".into(), load.to_string())));
        fields.extend(self.power_mode.clone().map(|mode| ("POWER_MODE".into(), mode)));
        fields.push(("THROTTLED".into(), u8::from(self.throttled).to_string()));
        fields
    }
}

impl std::fmt::Display for Sensors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hottest = self
            .temperatures_c
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .map(|(zone, celsius)| format!("{zone} {celsius:.0} °C"));
        let power = self.power_w.get("VDD_IN").copied().or_else(|| self.power_w.values().copied().reduce(|a, b| a + b));
        let load = self.gpu_load.map(|load| format!("GPU load {:.0}%", load * 100.0));
        let parts = [
            hottest,
            load,
            power.map(|watts| format!("{watts:.1} W")),
            self.power_mode.clone(),
            self.throttled.then(|| "THROTTLED".into()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// The number and name of each mode in nvpmodel's configuration.
pub fn power_modes(root: &Path) -> Vec<(u32, String)> {
    let mode = |line: &str| {
        let value = |key: &str| {
            line.split_whitespace().find_map(|word| word.strip_prefix(key)).map(|value| value.trim_end_matches('>'))
        };
        Some((value("ID=")?.parse().ok()?, value("NAME=")?.to_owned()))
    };
    text(root.join("etc/nvpmodel.conf"))
        .unwrap_or_default()
        .lines()
        .filter(|line| line.trim_start().starts_with("< POWER_MODEL"))
        .filter_map(mode)
        .collect()
}

fn power_mode(root: &Path) -> Option<String> {
    let id: u32 = text(root.join("var/lib/nvpmodel/status"))?
        .split_whitespace()
        .find_map(|word| word.strip_prefix("pmode:"))?
        .parse()
        .ok()?;
    Some(
        power_modes(root)
            .into_iter()
            .find(|(other, _)| *other == id)
            .map_or_else(|| format!("mode {id}"), |(_, name)| name),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_made_up_xavier_is_read_by_name_and_its_broken_zones_are_skipped() {
        let root = tempfile::tempdir().unwrap();
        let files = "sys/class/thermal/thermal_zone0/type=CPU-therm;sys/class/thermal/thermal_zone0/temp=48500;\
            sys/class/thermal/thermal_zone1/type=gpu-thermal;sys/class/thermal/thermal_zone1/temp=51000;\
            sys/class/thermal/thermal_zone2/type=PMIC-Die;sys/class/thermal/thermal_zone2/temp=100000;\
            sys/class/thermal/thermal_zone3/type=cv0-thermal;sys/class/thermal/thermal_zone3/temp/unreadable=;\
            sys/class/thermal/thermal_zone4/type=CV1-therm;sys/class/thermal/thermal_zone4/temp=-256000;\
            sys/class/thermal/cooling_device0/type=pwm-fan;sys/class/thermal/cooling_device0/cur_state=2;\
            sys/class/devfreq/17000000.gv11b/device/load=734;sys/class/hwmon/hwmon4/name=ina3221;\
            sys/class/hwmon/hwmon4/in1_label=VDD_IN;sys/class/hwmon/hwmon4/in1_input=5000;sys/class/hwmon/hwmon4/curr1_input=2200;\
            var/lib/nvpmodel/status=pmode:0008 fmode:quiet;etc/nvpmodel.conf=< POWER_MODEL ID=8 NAME=MODE_20W_6CORE >";
        let write = |(path, content): (&str, &str)| {
            crate::store::write(&root.path().join(path), &[content.as_bytes(), b"\n"]).unwrap()
        };
        files.split(';').filter_map(|file| file.split_once('=')).for_each(write);
        let sensors = Sensors::read(root.path());
        assert_eq!(sensors.temperatures_c.keys().collect::<Vec<_>>(), ["cpu", "gpu"]);
        assert_eq!(sensors.to_string(), "gpu 51 °C, GPU load 73%, 11.0 W, MODE_20W_6CORE");
        [
            ("sys/class/thermal/cooling_device1/type", "thermal-cpufreq-0"),
            ("sys/class/thermal/cooling_device1/cur_state", "3"),
        ]
        .into_iter()
        .for_each(write);
        assert!(Sensors::read(root.path()).throttled);
    }
}
