//! The backlog's states, with a real spool and a chosen time. Each message is one byte: its number.

use std::ops::Range;

use tempfile::TempDir;

use super::*;

const START: Timestamp = Timestamp::from_nanos(0);
static BROKER: Destination =
    Destination { output: "mqtt", spool_problem: "spool", title: "MQTT", receiver: "the broker" };
const ROOMY: Option<u64> = Some(1 << 20);

fn open(folder: &TempDir, spool_limit: Option<u64>) -> Backlog {
    let monitor = Arc::new(Monitor::new("test", "run"));
    Backlog::open(&BROKER, monitor, folder.path().join("test.redb"), spool_limit, START)
}

fn push(backlog: &mut Backlog, numbers: Range<u8>) {
    for number in numbers {
        backlog.push(Topic::Detections, vec![number], START);
    }
}

fn send_all(backlog: &mut Backlog, now: Timestamp) -> Vec<u8> {
    let mut numbers = Vec::new();
    while let Some(message) = backlog.next_to_send(now) {
        numbers.push(message.payload[0]);
    }
    numbers
}

fn acknowledge(backlog: &mut Backlog, count: usize) {
    for _ in 0..count {
        backlog.remove_oldest().unwrap();
    }
}

fn lost(backlog: &Backlog) -> u64 {
    backlog.monitor.status().output_drops.values().sum()
}

#[test]
fn while_the_broker_keeps_up_the_disk_is_not_touched() {
    let folder = TempDir::new().unwrap();
    let mut backlog = open(&folder, ROOMY);
    push(&mut backlog, 0..3);
    assert_eq!(send_all(&mut backlog, START), [0, 1, 2]);
    backlog.maintain(SAVE_AFTER, START + SAVE_AFTER / 2);
    assert!(!backlog.spool_file.exists());
    acknowledge(&mut backlog, 3);
    backlog.maintain(SAVE_AFTER, START + SAVE_AFTER);
    assert!(!backlog.spool_file.exists());
}

#[test]
fn a_new_connection_gets_what_was_not_acknowledged() {
    let folder = TempDir::new().unwrap();
    let mut backlog = open(&folder, ROOMY);
    push(&mut backlog, 0..3);
    send_all(&mut backlog, START);
    acknowledge(&mut backlog, 1);
    backlog.rewind();
    assert_eq!(send_all(&mut backlog, START), [1, 2]);
}

#[test]
fn the_head_the_spool_and_the_tail_go_in_order_and_once_and_then_the_file_goes() {
    let folder = TempDir::new().unwrap();
    let mut backlog = open(&folder, ROOMY);
    let later = START + SAVE_AFTER;
    push(&mut backlog, 0..2);
    assert_eq!(send_all(&mut backlog, START), [0, 1]);
    push(&mut backlog, 2..4);
    backlog.maintain(SAVE_AFTER, later);
    push(&mut backlog, 4..5);
    assert_eq!(backlog.depth().spooled, 4);
    assert_eq!(backlog.depth().in_memory, 1);

    acknowledge(&mut backlog, 1);
    assert_eq!(send_all(&mut backlog, later), [2, 3, 4]);
    acknowledge(&mut backlog, 4);
    backlog.maintain(SAVE_AFTER, later);
    assert!(!backlog.spool_file.exists());
}

#[test]
fn a_restart_sends_what_was_flushed_and_not_what_was_delivered() {
    let folder = TempDir::new().unwrap();
    let mut backlog = open(&folder, ROOMY);
    push(&mut backlog, 0..4);
    backlog.close(START);
    send_all(&mut backlog, START);
    acknowledge(&mut backlog, 2);
    backlog.close(START);
    drop(backlog);

    let mut backlog = open(&folder, ROOMY);
    push(&mut backlog, 4..5);
    backlog.close(START);
    assert_eq!(send_all(&mut backlog, START), [2, 3, 4]);
}

#[test]
fn a_full_spool_loses_its_oldest() {
    let folder = TempDir::new().unwrap();
    let room_for_two_rows = Some(150);
    let mut backlog = open(&folder, room_for_two_rows);
    push(&mut backlog, 0..5);
    backlog.close(START);
    assert_eq!(lost(&backlog), 3);
    assert_eq!(send_all(&mut backlog, START), [3, 4]);
}

#[test]
fn without_a_spool_memory_is_bounded() {
    let folder = TempDir::new().unwrap();
    let mut backlog = open(&folder, None);
    for number in 0..3 {
        backlog.push(Topic::Events, vec![number; MAX_TAIL_BYTES / 2], START);
    }
    backlog.maintain(Duration::ZERO, START);
    assert!(!backlog.spool_file.exists());
    assert_eq!(lost(&backlog), 1);
    assert_eq!(send_all(&mut backlog, START), [1, 2]);
}

#[test]
fn a_busy_spool_lets_newer_messages_go_ahead_and_is_tried_again_after_a_pause() {
    let folder = TempDir::new().unwrap();
    let mut holder = open(&folder, ROOMY);
    push(&mut holder, 0..1);
    holder.close(START);
    let mut backlog = open(&folder, ROOMY);
    assert!(backlog.monitor.symptoms.all().iter().any(|symptom| symptom.name == BROKER.spool_problem));
    drop(holder);

    push(&mut backlog, 1..2);
    assert_eq!(send_all(&mut backlog, START + RETRY_AFTER / 2), [1]);
    assert_eq!(send_all(&mut backlog, START + RETRY_AFTER), [0]);
}

#[test]
fn a_damaged_spool_is_set_aside() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("test.redb"), [7; 8192]).unwrap();
    let mut backlog = open(&folder, ROOMY);
    assert!(folder.path().join("test.damaged").exists());
    push(&mut backlog, 0..1);
    backlog.close(START);
    assert_eq!(backlog.depth().spooled, 1);
}
