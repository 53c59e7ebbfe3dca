//! The files that release 1 leaves in the state folder.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::listing::{read_stored, stored};
use crate::support::*;

/// The start of the SHA-256 of the model in the stored cache.
const STORED_MODEL_ID: &str = "afd65ef9";

/// Where the rig file was when the state folder was recorded.
const RECORDED_RIG_FILE: &str = "/tmp/pitviper-release-1/rig.yaml";

#[test]
fn a_spool_is_delivered_whole_and_in_order_before_new_messages() {
    require!("mosquitto", "mosquitto_sub", "gzip");
    let rig = Rig::light();
    fs::create_dir_all(rig.path("state/spool")).unwrap();
    let spool = File::create(rig.path("state/spool/demo.redb")).unwrap();
    run(Command::new("gzip").arg("-dc").arg(stored("spool.redb.gz")).stdout(spool));
    let broker = Broker::new("");
    let subscriber = broker.subscribe();
    let daemon = rig.start(&broker.outputs(""));
    subscriber.has_every_seq(&daemon);

    let mut arrived = subscriber.all();
    // QoS 1 may repeat a message.
    let mut seen = HashSet::new();
    arrived.retain(|(topic, payload)| !topic.ends_with("/status") && seen.insert(payload.to_string()));
    let spooled = parse_publications(&read_stored("spool-messages.txt"));
    assert!(!spooled.is_empty());
    arrived.truncate(spooled.len());
    assert_eq!(arrived, spooled);
    wait_until("the spool to go", || !rig.path("state/spool/demo.redb").exists());
}

/// The name of a rig's own entries in the state folder: the start of the SHA-256 of its file's path, as a JSON string.
fn rig_key(rig_file: &Path) -> String {
    let digest = Sha256::digest(serde_json::to_vec(rig_file).unwrap());
    digest[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let copy = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &copy);
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

/// The simulated rig with the stored state folder, as if release 1 had run it in this place.
fn upgraded_rig() -> Rig {
    let rig = Rig::full();
    copy_folder(&stored("state"), &rig.path("state"));
    let recorded_key = rig_key(Path::new(RECORDED_RIG_FILE));
    let key = rig_key(&rig.path("rig.yaml"));
    for folder in [rig.path("state/serving"), rig.path("state/samples")] {
        fs::rename(folder.join(&recorded_key), folder.join(&key)).unwrap();
    }
    rig
}

#[test]
fn the_last_good_model_is_served_when_the_rigs_own_is_damaged() {
    let rig = upgraded_rig();
    rig.write("simulated.onnx", "not a model");
    let daemon = rig.start("http: {listen: '127.0.0.1:0'}");
    daemon.logs("REJECTED");
    daemon.makes(5);
    assert_eq!(daemon.status()["model"]["id"], STORED_MODEL_ID);
    let finds_people = || get(&daemon.address(), "/metrics").text().contains(r#"class="person""#);
    wait_until("a detection", finds_people);
}

#[test]
fn kept_frames_stand_in_for_cameras_that_are_absent() {
    let mut rig = upgraded_rig();
    rig.text = rig.text.replace("simulated://", "/dev/v4l/by-id/pitviper-test-absent");
    rig.configure("");
    let bench = || {
        let output = rig.command("bench").args(["--json", "--seconds", "1"]).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        format!("{report}\n{}", String::from_utf8_lossy(&output.stderr))
    };
    let with_samples = bench();
    assert!(!with_samples.contains("rendered"), "{with_samples}");
    fs::remove_dir_all(rig.path("state/samples")).unwrap();
    let without_samples = bench();
    assert!(without_samples.contains("rendered"), "{without_samples}");
}
