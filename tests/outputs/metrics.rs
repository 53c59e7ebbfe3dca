//! The metrics, the alert rules and the dashboard, as Prometheus's own tool reads them.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(file: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/{file}")).unwrap()
}

fn names(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.starts_with("pitviper_")).collect()
}

#[test]
fn promtool_accepts_the_metrics_and_they_have_all_that_is_used_or_documented() {
    require!("promtool", "mosquitto");
    let mut rig = Rig::full();
    let mut broker = Broker::new("");
    rig.text = rig.text.replace("name: demo", r#"name: 'a "rig" \n{x}'"#).replace("porch", r#"'por"ch\'"#);

    let webhook = format!("webhook: {{url: 'http://127.0.0.1:{}/'}}", free_port());
    let servers = "http: {listen: '127.0.0.1:0'}, rtsp: {listen: '127.0.0.1:0'}";
    rig.configure(&format!("{}, {webhook}, {servers}", broker.outputs("")));
    let daemon = rig.launch_on_jetson();
    let lint = || {
        let text = get(&daemon.address(), "/metrics").text();
        rig.write("metrics", &text);
        run(Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(rig.path("metrics")).unwrap()));
        text
    };
    lint();
    daemon.status_when("deliveries", |status| status["mqtt"]["delivered"].as_u64() > Some(5));
    broker.stop();
    let documentation = read("docs/outputs.md");
    let texts = ["configs/prometheus-alerts.yml", "configs/grafana-dashboard.json", "docs/outputs.md"].map(read);
    let wanted: BTreeSet<_> = texts.iter().flat_map(|text| names(text)).collect();
    wait_until("every metric", || {
        let text = get(&daemon.address(), "/metrics").text();
        let missing: Vec<_> = wanted.difference(&names(&text)).map(|name| name.to_string()).collect();
        println!("missing: {missing:?}");
        missing.is_empty()
    });
    let text = lint();
    for family in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(names(&documentation).contains(family), "docs/outputs.md lacks {family}");
    }
    let value = |name: &str, labels: &str| -> f64 {
        let line = text.lines().find(|line| line.starts_with(&format!("pitviper_{name}{{")) && line.contains(labels));
        let line = line.unwrap_or_else(|| panic!("no {name} {labels} in {text}"));
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    assert!(value("latency_seconds_count", r#"rig="a \"rig\" \\n{x}",stage="inference""#) > 5.0);
    assert!(value("latency_seconds_sum", "total") > value("latency_seconds_sum", "inference"));
    assert!(value("zone_occupancy", r#"zone="por\"ch\\""#) >= 0.0);
    assert_eq!(value("camera_state", r#"camera="visible",state="streaming""#), 1.0);
    assert_eq!(value("jetson_temperature_celsius", "cpu"), 48.5);
    assert!((10.0..40.0).contains(&value("zone_temperature_celsius", "por")));
    assert_eq!(value("alarm_armed", r#"alarm="intruder""#), 1.0);
    assert_eq!(value("mqtt_connected", ""), 0.0);
}

#[test]
fn promtool_accepts_the_rules_and_the_dashboards_queries_and_the_alerts_fire() {
    require!("promtool");
    run(Command::new("promtool").args(["check", "rules", "configs/prometheus-alerts.yml"]).current_dir(ROOT));
    run(Command::new("promtool").args(["test", "rules", "tests/outputs/alerts.yml"]).current_dir(ROOT));
    let dashboard: Value = serde_json::from_str(&read("configs/grafana-dashboard.json")).unwrap();
    let rule = |panel: &Value| {
        let query = panel["targets"][0]["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
        json!({ "record": format!("panel_{}", panel["id"]), "expr": query })
    };
    let rules: Vec<_> = dashboard["panels"].as_array().unwrap().iter().map(rule).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({ "groups": [{ "name": "panels", "rules": rules }] }).to_string()).unwrap();
    let report = run(Command::new("promtool").args(["check", "rules"]).arg(file.path()));
    assert!(report.contains(&format!("{} rules found", rules.len())), "{report}");
}
