//! A name for a new rig that no other board's has, since the name is part of its MQTT topics.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::telemetry::jetson;
use crate::{config, store};

const MAX_STEM_CHARS: usize = 40;
const SUFFIX_DIGITS: usize = 8;
const MAX_IDENTITY_BYTES: u64 = 4096;
/// A network interface's `addr_assign_type` when the address is the hardware's own.
const PERMANENT_ADDRESS: &str = "0";

/// The file's stem, and digits that stand for the board. They are a hash, so the topics tell no serial number.
pub fn for_rig(rig_file: &Path) -> String {
    let stem = config::default_name(rig_file).replace(char::is_control, "-");
    let short_stem: String = stem.chars().take(MAX_STEM_CHARS).collect();
    let identity = board_identity(&jetson::root()).unwrap_or_else(|| fastrand::u64(..).to_string());
    format!("{short_stem}-{}", &store::key_of(&[stem, identity])[..SUFFIX_DIGITS])
}

/// The machine's id comes last, because boards that were flashed from one image may share it.
fn board_identity(root: &Path) -> Option<String> {
    identity_in(&root.join("proc/device-tree/serial-number"))
        .or_else(|| hardware_address(root))
        .or_else(|| identity_in(&root.join("etc/machine-id")))
}

fn hardware_address(root: &Path) -> Option<String> {
    let entries = std::fs::read_dir(root.join("sys/class/net")).ok()?;
    let mut interfaces: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    interfaces.retain(|interface| interface.join("device").exists());
    interfaces.retain(|interface| read(&interface.join("addr_assign_type")).as_deref() == Some(PERMANENT_ADDRESS));
    interfaces.sort();
    interfaces.iter().find_map(|interface| identity_in(&interface.join("address")))
}

/// `None` for a number that was never set, and so is all zeros.
fn identity_in(file: &Path) -> Option<String> {
    read(file).filter(|text| text.contains(|character| !matches!(character, '0' | ':')))
}

fn read(file: &Path) -> Option<String> {
    // sysfs gives a false size for its files, which `store::read` would believe.
    let mut text = String::new();
    File::open(file).ok()?.take(MAX_IDENTITY_BYTES).read_to_string(&mut text).ok()?;
    Some(text.trim_matches(['\0', '\n', ' ']).into())
}
