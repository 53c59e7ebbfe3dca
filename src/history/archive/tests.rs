//! The archive's limits, and what it makes of a power cut.

use tempfile::TempDir;

use super::*;
use crate::history::Selection;

const DAY: Duration = Duration::from_hours(24);
const ALL: Selection = Selection { since: None, limit: usize::MAX };
/// Format 1, which every later release must read.
const STORED: &str = r#"{"version":1,"id":"ID","name":"intruder","state":"start","zone":"yard","track":7,
    "label":"person","score":0.9,"seen_by":["infrared"],"box":[5.0,2.0,60.0,80.0],"rig":"gate",
    "run_id":"712b3dddf185335d","seq":415,"time":"2026-12-31T10:10:44.335Z"}"#;

fn open(folder: &TempDir) -> Archive {
    Archive::open(Shelf { folder: folder.path().join("alarms/gate") }, Limits { max_bytes: 1 << 20, max_age: DAY })
}

/// A fragment of this many bytes.
fn fragment(length: u32) -> Vec<u8> {
    [&length.to_be_bytes(), b"mdat".as_slice(), &vec![0; length as usize - 8]].concat()
}

fn raise(archive: &mut Archive, id: &str) {
    archive.begin(id);
    archive.put_record(&serde_json::from_str(&STORED.replace("ID", id)).unwrap()).unwrap();
    archive.extend_clip(id, &fragment(200_000)).unwrap();
}

fn ids(archive: &Archive) -> Vec<String> {
    archive.shelf.alarms(ALL).unwrap().into_iter().map(|(entry, _)| entry.id).collect()
}

#[test]
fn the_oldest_go_first_also_after_a_restart_but_not_one_that_is_going_on() {
    let folder = TempDir::new().unwrap();
    let mut archive = open(&folder);
    for id in ["z-1", "z-2", "z-3"] {
        raise(&mut archive, id);
    }
    let mut archive = open(&folder);
    raise(&mut archive, "a-1");
    for id in ["a-2", "a-3", "a-4"] {
        raise(&mut archive, id);
        archive.release(id);
        assert!(archive.used_bytes() <= archive.limits.max_bytes);
    }
    assert_eq!(ids(&archive), ["a-4", "a-3", "a-1"]);
    assert_eq!(archive.used_bytes(), open(&folder).used_bytes());

    assert_eq!(archive.extend_clip("a-1", &fragment(900_000)).unwrap_err().kind(), ErrorKind::QuotaExceeded);
    assert_eq!(ids(&archive).len(), 3, "nothing is deleted for a write that cannot fit");
}

#[test]
fn old_alarms_expire_unless_they_were_stored_under_an_unset_clock_or_the_clock_has_leapt() {
    let folder = TempDir::new().unwrap();
    let mut archive = open(&folder);
    raise(&mut archive, "a-1");
    raise(&mut archive, "a-2");
    for file in fs::read_dir(&archive.holdings[0].entry.folder).unwrap() {
        File::open(file.unwrap().path()).unwrap().set_modified(SystemTime::UNIX_EPOCH + DAY).unwrap();
    }
    let mut archive = open(&folder);
    archive.expire(SystemTime::now() + DAY / 2).unwrap();
    archive.expire(SystemTime::now() + DAY * 3650).unwrap();
    assert_eq!(ids(&archive), ["a-2", "a-1"]);
    archive.expire(SystemTime::now() + DAY * 2).unwrap();
    assert_eq!(ids(&archive), ["a-1"]);
}

#[test]
fn a_power_cut_leaves_the_whole_fragments_and_an_end_that_is_owed() {
    let folder = TempDir::new().unwrap();
    let mut archive = open(&folder);
    raise(&mut archive, "a-1");
    let clip = archive.holdings[0].entry.folder.join(CLIP);
    for torn_tail in [&fragment(5000)[..3000], &[0; 4096], &[0, 0, 1]] {
        append(&clip, torn_tail).unwrap();
        open(&folder);
        assert_eq!(clip.metadata().unwrap().len(), 200_000);
    }
    let owed = archive.shelf.interruptions();
    assert_eq!((owed.len(), &*owed[0].id, owed[0].cause.track), (1, "a-1", Some(7)));
}

#[test]
fn what_others_put_in_the_folder_is_left_alone() {
    let folder = TempDir::new().unwrap();
    let kept = folder.path().join("alarms/gate/2027-for-the-police/clip.mp4");
    store::write(&kept, &[&vec![1; 2 << 20]]).unwrap();
    let mut archive = open(&folder);
    raise(&mut archive, "a-1");
    archive.expire(SystemTime::now() + DAY * 2).unwrap();
    assert_eq!(kept.metadata().unwrap().len(), 2 << 20);
}
