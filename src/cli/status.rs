//! `pitviper status`: asks the running daemon for its state, and prints it.

use std::time::Duration;

use super::arguments::RigReport;
use super::terminal::{self, row};
use crate::daemon;
use crate::domain::Latency;
use crate::domain::{Problem, Rate, RuleStatus};
use crate::error::Result;
use crate::health::STARTING;
use crate::telemetry::{AlarmsStatus, MqttStatus, RtspStatus, Status, WebhookStatus};

pub fn run(arguments: &RigReport) -> Result<()> {
    let status = daemon::ask_status(&arguments.rig.config)?;
    terminal::report(arguments.json, &status, || as_text(&status))
}

fn as_text(status: &Status) -> String {
    let mut text = rig_row(status);
    text += &health_rows(status);
    if let Some(work) = &status.work {
        text += &row("Working on", work);
    }
    if let Some(model) = &status.model {
        text += &row("Model", model);
        text.extend(model.guesses.iter().map(|guess| row("Guess", guess)));
    }
    text += &camera_rows(status);
    text += &messages_row(status);
    if let Some(rate) = &status.health.rate {
        text += &rate_row(rate);
    }
    if let Some(alignment) = alignment_row(status) {
        text += &alignment;
    }
    if let Some(latency) = latency_row(status) {
        text += &latency;
    }
    if let Some(mqtt) = &status.mqtt {
        text += &mqtt_row(mqtt);
    }
    if let Some(alarms) = &status.alarms {
        text += &alarms_row(alarms);
    }
    for (zone, celsius) in &status.zone_temperatures_c {
        text += &row("Hottest", format!("{zone}: {celsius:.1} °C"));
    }
    if let Some(WebhookStatus { url, delivered, waiting }) = &status.webhook {
        text += &row("Webhook", format!("{url}: {delivered} delivered, {waiting} waiting"));
    }
    if let Some(RtspStatus { url, viewers }) = &status.rtsp {
        text += &row("Video", format!("{url}: {viewers} watching"));
    }
    if let Some(address) = &status.http {
        text += &row("Live page", address);
    }
    text += &warning_rows(status);
    if let Some(sensors) = &status.jetson {
        text += &row("Jetson", sensors);
    }
    text
}

fn health_rows(status: &Status) -> String {
    let mut text = row("Health", if status.health.healthy { "healthy" } else { "NOT healthy" });
    for Problem { name, cause, fix, since } in &status.health.problems {
        let label = if name == STARTING { "Waiting" } else { "PROBLEM" };
        text += &row(label, format!("{name}, since {since}\n{cause}\nFix: {fix}"));
    }
    text
}

fn rate_row(rate: &Rate) -> String {
    let verdict = if rate.keeps_up { "keeps up" } else { "does NOT keep up" };
    let goal =
        rate.asked.map_or_else(|| "the cameras".to_owned(), |asked| format!("the {asked} a second of `max_fps`"));
    let made = rate.messages_per_second;
    row("Rate", format!("{verdict} with {goal}: {made:.1} a second, limited by {}", rate.limited_by))
}

fn rig_row(status: &Status) -> String {
    let Status { rig, phase, version, memory_mb, .. } = status;
    let uptime = humantime::format_duration(Duration::from_secs(status.uptime_s));
    row("Rig", format!("{rig}: {phase} for {uptime}, pitviper {version}, {memory_mb:.0} MB"))
}

fn camera_rows(status: &Status) -> String {
    let mut text = String::new();
    for (name, camera) in &status.cameras {
        let fps = status.recent.frames_per_second.get(name).copied().unwrap_or_default();
        let mut value = format!("{name}: {} {}\n", camera.state, camera.detail);
        value += &format!("{fps:.1} fps, {} frames", camera.frames);
        for (cause, count) in &camera.drops {
            value += &format!(", {count} dropped ({cause})");
        }
        let plural = if camera.connections == 1 { "" } else { "s" };
        value += &format!(", {} connection{plural}", camera.connections);
        text += &row("Camera", value);
    }
    text
}

fn messages_row(status: &Status) -> String {
    let mut value = format!("{}, {:.1} a second", status.messages, status.recent.messages_per_second);
    if let Some(mode) = status.mode
        && let Some(age_s) = status.last_message_s
    {
        value += &format!("; the last was {mode}, {age_s:.1} s ago");
    }
    row("Messages", value)
}

/// Only a rig with both cameras has one.
fn alignment_row(status: &Status) -> Option<String> {
    if status.cameras.len() != 2 {
        return None;
    }
    let mut value = status.alignment?.to_string();
    if let Some(pixels) = status.misalignment_px {
        value += &format!(", {pixels} px apart");
    }
    Some(row("Alignment", value))
}

/// There is none if the summary period had no message.
fn latency_row(status: &Status) -> Option<String> {
    let mut lines = Vec::new();
    for stage in Latency::STAGES {
        if let Some(latency_ms) = status.recent.latency_ms.get(stage) {
            lines.push(format!("{stage:<12}{:>9.2} ms p50{:>9.2} ms p99", latency_ms.p50, latency_ms.p99));
        }
    }
    if lines.is_empty() {
        return None;
    }
    Some(row("Latency", lines.join("\n")))
}

fn alarms_row(alarms: &AlarmsStatus) -> String {
    let stored_mb = alarms.evidence_bytes as f64 / 1_048_576.0;
    let mut value = format!("{}; {stored_mb:.1} MB are stored", alarms.arming.in_words());
    for RuleStatus { name, armed, active, raised, near_misses } in &alarms.rules {
        let state = if *armed { "armed" } else { "NOT armed" };
        value += &format!("\n{name}: {state}, {active} going on, {raised} raised, {near_misses} near misses");
    }
    row("Alarms", value)
}

fn mqtt_row(mqtt: &MqttStatus) -> String {
    let MqttStatus { broker, delivered, waiting, spooled, .. } = mqtt;
    let state = if mqtt.connected { "connected" } else { "NOT connected" };
    let spool = match mqtt.spool_limit_bytes {
        Some(limit_bytes) => {
            let percent = 100.0 * mqtt.spool_bytes as f64 / limit_bytes as f64;
            format!("{spooled} in the spool ({percent:.0}% full)")
        }
        None => "the spool is off".to_owned(),
    };
    row("MQTT", format!("{broker}: {state}\n{delivered} delivered, {waiting} waiting, {spool}"))
}

fn warning_rows(status: &Status) -> String {
    let mut text = String::new();
    if status.not_finite > 0 {
        text += &row("Warning", format!("{} runs gave NaN or infinity", status.not_finite));
    }
    if status.over_cap > 0 {
        text += &row("Warning", format!("{} boxes were dropped at the caps", status.over_cap));
    }
    for (output, count) in &status.output_drops {
        text += &row("Warning", format!("the {output} output dropped {count} messages"));
    }
    text
}
