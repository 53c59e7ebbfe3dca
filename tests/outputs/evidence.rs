//! The pictures and clips of alarms: their lengths, their limits, their routes, and a disk that fails.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const HTTP: &str = "outputs: {http: {listen: '127.0.0.1:0'}}";

/// The size of all that is in the state folder.
fn written_bytes(daemon: &Daemon) -> u64 {
    let files = run(Command::new("find").arg(daemon.state_folder()).args(["-printf", "%s\n"]));
    files.lines().map(|size| size.parse::<u64>().unwrap()).sum()
}

#[test]
fn a_clip_runs_from_before_to_after_and_nothing_is_written_between_alarms() {
    require!("ffprobe");
    let furnace = Furnace::new();
    furnace.rig.write("state/empty", "");
    let mut daemon = furnace.start(&format!("evidence: {{pre_s: 2, post_s: 1}}\n{HTTP}"));
    daemon.makes(20);
    let at_the_start = written_bytes(&daemon);
    daemon.makes(40);
    assert_eq!(written_bytes(&daemon), at_the_start);

    let id = furnace.ignite(&daemon);
    furnace.quench(&daemon);
    daemon.makes(25);
    let after_the_clip = written_bytes(&daemon);
    daemon.makes(15);
    assert_eq!(written_bytes(&daemon), after_the_clip);

    let address = daemon.address();
    let listed: Value = serde_json::from_slice(&get(&address, "/alarms").body).unwrap();
    let alarm = &listed[0];
    assert_eq!((&alarm["id"], &alarm["reason"]), (&json!(id), &json!("cooled")));
    let clip = get(&address, alarm["clip"].as_str().unwrap());
    // It begins at a key frame, which may be a second earlier.
    let beyond_the_alarm = clip_seconds(&clip.body) - alarm["seconds"].as_f64().unwrap();
    assert!((2.9..4.8).contains(&beyond_the_alarm), "{beyond_the_alarm}");
    let part = send(&address, &format!("GET /alarms/{id}/clip.mp4 HTTP/1.1\r\nHost: {address}\r\nRange: bytes=4-7"));
    assert_eq!((part.code, part.body.as_slice()), (206, b"ftyp".as_slice()));
    let picture = image::load_from_memory(&get(&address, &format!("/alarms/{id}/snapshot.jpg")).body).unwrap();
    assert!(picture.into_rgb8().pixels().filter(|pixel| pixel[0] > pixel[1].saturating_add(100)).count() > 200);
    for path in [format!("/alarms/{id}/alarm.json"), "/alarms/..%2F..%2F/clip.mp4".into(), "/alarms/0/clip.mp4".into()]
    {
        assert_eq!(get(&address, &path).code, 404, "{path}");
    }
    assert_eq!(get(&address, "/alarms?since=2999-01-01").text(), "[]");
    assert_eq!(get(&address, "/alarms?since=soon").code, 400);

    daemon.process.end(Signal::TERM);
    assert_eq!(json!(furnace.stored(&["--since", "1h"])), listed);
    assert_eq!(json!(furnace.stored(&["--since", "2999-01-01 02:14"])), json!([]));
}

#[test]
fn max_mb_and_keep_days_delete_the_oldest_and_false_keeps_only_the_records() {
    let furnace = Furnace::new();
    let old_clip = "state/alarms/demo/0000000001-old-1/clip.mp4";
    furnace.rig.write(old_clip, &format!("\0\x20\0\0mdat{}", "\0".repeat(2 << 20)));
    let daemon = furnace.start("evidence: false");
    furnace.ignite(&daemon);
    daemon.makes(15);
    let [alarm] = &furnace.stored(&[])[..] else { panic!("not one alarm") };
    assert!(alarm["snapshot"].is_null() && alarm["clip"].is_null() && furnace.rig.path(old_clip).exists());
    furnace.quench(&daemon);

    furnace.configure("evidence: {max_mb: 1}");
    daemon.reload();
    wait_until("the old clip to go", || !furnace.rig.path(old_clip).exists());
    assert_eq!(furnace.stored(&[]).len(), 1);
    furnace.configure("evidence: {keep_days: 0.00001}");
    daemon.reload();
    wait_until("the record to go", || furnace.stored(&[]).is_empty());
}

#[test]
fn a_full_disk_is_a_problem_before_any_alarm_and_delays_none() {
    require!("unshare");
    let furnace = Furnace::new();
    let port = free_port();
    let hook = Hook::start(port, None);
    furnace.configure(&format!("outputs: {{webhook: {{url: 'http://127.0.0.1:{port}/'}}}}"));
    let Some(daemon) = furnace.rig.launch_on_small_disk("80m") else { return };
    daemon.makes(1);
    let filler = daemon.process.proc_path("cwd/state/filler");
    std::fs::write(&filler, vec![1; 81 << 20]).unwrap_err();
    daemon.has_problem("evidence", "the disk is full");
    let id = furnace.ignite(&daemon);
    wait_until("the delivery", || hook.taken().first().is_some_and(|body| body["id"] == id));
    assert!(hook.taken()[0]["snapshot_jpeg_base64"].is_string());

    furnace.quench(&daemon);
    std::fs::remove_file(&filler).unwrap();
    furnace.ignite(&daemon);
    let stored = || run(Command::new("find").arg(filler.with_file_name("alarms")));
    wait_until("the next alarm's evidence", || stored().contains("snapshot.jpg") && stored().contains("clip.mp4"));
}

#[test]
fn a_disk_that_hangs_delays_neither_messages_nor_alarms() {
    require!("mkfifo");
    let furnace = Furnace::new();
    // Whoever opens this clip waits for ever.
    furnace.rig.write("state/alarms/demo/0000000001-old-1/note", "");
    run(Command::new("mkfifo").arg(furnace.rig.path("state/alarms/demo/0000000001-old-1/clip.mp4")));
    let port = free_port();
    let hook = Hook::start(port, None);
    let daemon = furnace.start(&format!("outputs: {{webhook: {{url: 'http://127.0.0.1:{port}/'}}}}"));
    let id = furnace.ignite(&daemon);
    wait_until("the delivery", || hook.taken().first().is_some_and(|body| body["id"] == id));
    daemon.has_problem("output_evidence", "has not opened");
    daemon.makes(5);
}
