//! The status as Prometheus metrics.

use super::scrape::{Scrape, label, zero_or_one};
use super::{Phase, Status};
use crate::domain::{Alignment, Arming, CameraState, Check, DropCause, Mode};

pub fn add_status(scrape: &mut Scrape, status: &Status) {
    health(scrape, status);
    daemon(scrape, status);
    cameras(scrape, status);
    alarms(scrape, status);
    outputs(scrape, status);
    sensors(scrape, status);
}

fn health(scrape: &mut Scrape, status: &Status) {
    scrape.gauge("healthy", "Whether there is no problem", Some(zero_or_one(status.health.healthy)));
    let problems = status.problems.keys().map(|name| (label("subject", name), 1.0));
    scrape.gauges("problem", "What needs the operator", problems);
    let keeps_up = status.health.rate.as_ref().map(|rate| zero_or_one(rate.keeps_up));
    scrape.gauge("keeps_up", "Whether the rig makes the messages that were asked for", keeps_up);
    scrape.counter("log_dropped", "Log entries dropped because the log was not read", status.log_drops);
}

fn daemon(scrape: &mut Scrape, status: &Status) {
    let build = [label("version", &status.version), label("run_id", &status.run_id)].concat();
    scrape.gauges("build_info", "The program and its run", [(build, 1.0)]);
    scrape.gauge("uptime_seconds", "Time since the start", Some(status.uptime_s as f64));
    scrape.gauge("resident_memory_bytes", "The daemon's memory", Some(f64::from(status.memory_mb) * 1_048_576.0));
    scrape.states("phase", "What the daemon is doing", Phase::ALL, Some(status.phase));
    scrape.counter("messages", "Messages made", status.messages);
    scrape.counter("not_finite", "Runs of the network that gave NaN or infinity", status.not_finite);
    scrape.counter("over_cap", "Boxes and tracks dropped at their caps", status.over_cap);
    scrape.gauge("last_message_age_seconds", "Time since the last message", status.last_message_s.map(f64::from));
    let model = status.model.iter().map(|model| {
        let labels = [
            label("id", &model.id),
            label("family", &model.family),
            label("backend", &model.backend),
            label("precision", model.precision),
        ];
        (labels.concat(), 1.0)
    });
    scrape.gauges("model_info", "The model that serves", model);
    let check = status.model.as_ref().map(|model| model.check);
    scrape.states("engine_check", "The verdict of the acceptance test", Check::ALL, check);
    scrape.gauge(
        "engine_building",
        "Whether a model is being read, built or tested",
        Some(zero_or_one(status.work.is_some())),
    );
}

fn cameras(scrape: &mut Scrape, status: &Status) {
    let mut states = Vec::new();
    let mut frames = Vec::new();
    let mut connections = Vec::new();
    let mut drops = Vec::new();
    for (name, camera) in &status.cameras {
        let name = label("camera", name);
        for &state in CameraState::ALL {
            states.push(([name.clone(), label("state", state)].concat(), zero_or_one(camera.state == state)));
        }
        for cause in DropCause::ALL {
            let count = camera.drops.get(cause).copied().unwrap_or(0);
            drops.push(([name.clone(), label("cause", cause)].concat(), count));
        }
        frames.push((name.clone(), camera.frames));
        connections.push((name, camera.connections));
    }
    scrape.gauges("camera_state", "1 for the state that the camera is in", states);
    scrape.counters("frames", "Frames captured", frames);
    scrape.counters("camera_connections", "Times that the camera began to stream", connections);
    scrape.counters("frames_dropped", "Frames that are in no message", drops);
    scrape.states("mode", "The mode of the last message", Mode::ALL, status.mode);
    scrape.states("alignment", "The alignment of the last message", Alignment::ALL, status.alignment);
    let apart = status.misalignment_px.map(f64::from);
    scrape.gauge("misalignment_pixels", "How far apart the cameras place the same objects", apart);
}

fn alarms(scrape: &mut Scrape, status: &Status) {
    let temperatures = status.zone_temperatures_c.iter().map(|(zone, &celsius)| (label("zone", zone), celsius.into()));
    scrape.gauges("zone_temperature_celsius", "The highest temperature in each zone", temperatures);
    let Some(alarms) = &status.alarms else { return };
    let rules = || alarms.rules.iter().map(|rule| (label("alarm", &rule.name), rule));
    scrape.states("arming", "What decides whether the alarms are armed", Arming::ALL, Some(alarms.arming));
    scrape.gauges(
        "alarm_armed",
        "Whether the rule is armed",
        rules().map(|(name, rule)| (name, zero_or_one(rule.armed))),
    );
    scrape.gauges("alarms_active", "Alarms that are going on", rules().map(|(name, rule)| (name, rule.active.into())));
    scrape.counters("alarms", "Alarms raised", rules().map(|(name, rule)| (name, rule.raised)));
    scrape.counters("near_misses", "Things that raised no alarm", rules().map(|(name, rule)| (name, rule.near_misses)));
    scrape.gauge("evidence_bytes", "The disk space that the stored alarms take", Some(alarms.evidence_bytes as f64));
}

fn outputs(scrape: &mut Scrape, status: &Status) {
    let drops = status.output_drops.iter().map(|(output, &count)| (label("output", output), count));
    scrape.counters("output_dropped", "Messages that an output had to drop", drops);
    if let Some(webhook) = &status.webhook {
        scrape.counter("webhook_delivered", "Starts and ends of alarms that the server took", webhook.delivered);
        scrape.gauge("webhook_waiting_messages", "Those not yet delivered", Some(webhook.waiting as f64));
    }
    scrape.gauge("rtsp_viewers", "Viewers of the RTSP streams", status.rtsp.as_ref().map(|rtsp| rtsp.viewers as f64));
    let Some(mqtt) = &status.mqtt else { return };
    scrape.gauge("mqtt_connected", "Whether the broker is connected", Some(zero_or_one(mqtt.connected)));
    scrape.counter("mqtt_connections", "Connections made to the broker", mqtt.connections);
    scrape.counter("mqtt_delivered", "Messages and events that the broker took", mqtt.delivered);
    scrape.gauge(
        "mqtt_waiting_messages",
        "Messages not yet delivered, in memory or on disk",
        Some(mqtt.waiting as f64),
    );
    scrape.gauge("spool_messages", "Messages in the spool", Some(mqtt.spooled as f64));
    scrape.gauge("spool_bytes", "The spool's space in use", Some(mqtt.spool_bytes as f64));
    scrape.gauge("spool_limit_bytes", "The spool's limit", mqtt.spool_limit_bytes.map(|bytes| bytes as f64));
}

fn sensors(scrape: &mut Scrape, status: &Status) {
    let Some(sensors) = &status.jetson else { return };
    let temperatures = sensors.temperatures_c.iter().map(|(zone, &celsius)| (label("sensor", zone), celsius.into()));
    scrape.gauges("jetson_temperature_celsius", "Temperature of each thermal zone", temperatures);
    let rails = sensors.power_w.iter().map(|(rail, &watts)| (label("rail", rail), watts.into()));
    scrape.gauges("jetson_power_watts", "Power on each rail", rails);
    scrape.gauge("jetson_gpu_load_ratio", "The GPU's load, from 0 to 1", sensors.gpu_load.map(f64::from));
    scrape.gauge(
        "jetson_throttled",
        "Whether the Jetson is slowing down to cool itself",
        Some(zero_or_one(sensors.throttled)),
    );
    let mode = sensors.power_mode.iter().map(|mode| (label("mode", mode), 1.0));
    scrape.gauges("jetson_power_mode_info", "The nvpmodel mode", mode);
}
