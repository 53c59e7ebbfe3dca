use super::RigReport;
use super::terminal::{self, row};
use crate::domain::Latency;
use crate::error::Result;
use crate::telemetry::Status;

pub fn run(arguments: &RigReport) -> Result<()> {
    let status = crate::daemon::ask_status(&arguments.rig.config)?;
    terminal::report(arguments.json, &status, || as_text(&status))
}

fn as_text(status: &Status) -> String {
    let (recent, uptime) =
        (&status.recent, humantime::format_duration(std::time::Duration::from_secs(status.uptime_s)));
    let mut text = row(
        "Rig",
        format!(
            "{}: {} for {uptime}, pitviper {}, {:.0} MB",
            status.rig, status.phase, status.version, status.memory_mb
        ),
    );
    text.extend(status.problems.values().map(|problem| row("PROBLEM", problem)));
    text.extend(status.work.iter().map(|work| row("Working on", work)));
    text.extend(status.model.iter().map(|model| row("Model", model)));
    for (name, camera) in &status.cameras {
        let drops: String = camera.drops.iter().map(|(cause, count)| format!(", {count} dropped ({cause})")).collect();
        let fps = recent.frames_per_second.get(name).copied().unwrap_or_default();
        text += &row(
            "Camera",
            format!(
                "{name}: {} {}\n{fps:.1} fps, {} frames{drops}, {} connections",
                camera.state, camera.detail, camera.frames, camera.connections
            ),
        );
    }
    let mode = status
        .mode
        .zip(status.last_message_s)
        .map(|(mode, age)| format!("; the last was {mode}, {age:.1} s ago"))
        .unwrap_or_default();
    text += &row("Messages", format!("{}, {:.1} a second{mode}", status.messages, recent.messages_per_second));
    let measured = status.misalignment_px.map(|pixels| format!(", {pixels} px apart")).unwrap_or_default();
    text.extend(
        status
            .alignment
            .filter(|_| status.cameras.len() == 2)
            .map(|alignment| row("Alignment", format!("{alignment}{measured}"))),
    );
    let stages = Latency::STAGES.iter().filter_map(|stage| {
        recent.latency_ms.get(*stage).map(|ms| format!("{stage:<12}{:>9.2} ms p50{:>9.2} ms p99", ms.p50, ms.p99))
    });
    text.extend(
        Some(stages.collect::<Vec<_>>().join("\n"))
            .filter(|stages| !stages.is_empty())
            .map(|stages| row("Latency", stages)),
    );
    text.extend(status.mqtt.iter().map(|mqtt| {
        let state = if mqtt.connected { "connected" } else { "NOT connected" };
        let spool = mqtt.spool_limit_bytes.map_or("the spool is off".into(), |limit| {
            format!("{} in the spool ({:.0}% full)", mqtt.spooled, 100.0 * mqtt.spool_bytes as f64 / limit as f64)
        });
        row(
            "MQTT",
            format!("{}: {state}\n{} delivered, {} waiting, {spool}", mqtt.broker, mqtt.delivered, mqtt.waiting),
        )
    }));
    text.extend(status.http.iter().map(|address| row("Live page", address)));
    let counts =
        [("runs gave NaN or infinity", status.not_finite), ("boxes were dropped at the caps", status.over_cap)];
    text.extend(
        counts.iter().filter(|(_, count)| *count > 0).map(|(what, count)| row("Warning", format!("{count} {what}"))),
    );
    text.extend(
        status
            .output_drops
            .iter()
            .map(|(output, count)| row("Warning", format!("the {output} output dropped {count} messages"))),
    );
    text + &status.jetson.iter().map(|sensors| row("Jetson", sensors)).collect::<String>()
}
