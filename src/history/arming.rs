//! The file through which `arm` and `disarm` reach the daemon, and outlast it. Only those who may write in the state
//! folder can change it.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::domain::Arming;
use crate::store;

const FILE: &str = "arming.json";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
struct ArmingRecord {
    version: u32,
    arming: Arming,
}

/// `folder` is the rig's folder of alarms. Without a file, the schedules decide.
pub fn read_arming(folder: &Path) -> io::Result<Arming> {
    let bytes = match store::read(&folder.join(FILE), MAX_FILE_BYTES) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Arming::Schedule);
        }
        bytes => bytes?,
    };
    let record: ArmingRecord = serde_json::from_slice(&bytes)?;
    if record.version != VERSION {
        return Err(io::Error::other("a later version wrote it"));
    }
    Ok(record.arming)
}

pub fn write_arming(folder: &Path, arming: Arming) -> io::Result<()> {
    store::write(&folder.join(FILE), &[&serde_json::to_vec(&ArmingRecord { version: VERSION, arming })?])
}
