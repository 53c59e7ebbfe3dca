//! Which systemd unit reads which rig file.

use std::path::Path;

use crate::config::DEFAULT_PATH;

/// The unit that reads this rig file, if one does: `pitviper` for the default file, and `pitviper@NAME` for NAME.yaml
/// in the same folder.
pub fn service_name(rig_file: &Path) -> Option<String> {
    let default_file = Path::new(DEFAULT_PATH);
    if rig_file == default_file {
        return Some("pitviper".into());
    }
    if rig_file.parent() != default_file.parent() {
        return None;
    }
    let instance = rig_file.file_stem()?.to_string_lossy();
    Some(format!("pitviper@{instance}"))
}
