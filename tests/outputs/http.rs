//! The HTTP server's routes, guards and limits.

use std::io::{BufRead, BufReader, Read};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

const LOCAL: &str = "http: {listen: '127.0.0.1:0'}";
const TOKEN: &str = "0123456789abcdef:~?";

fn request(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

/// The stream's `seq`s. HTTP/1.0 spares the test the chunked encoding.
fn stream(address: &str) -> impl Iterator<Item = u64> + use<> {
    let lines =
        BufReader::new(open(address, &request("/messages").replace("1.1", "1.0"))).lines().map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).unwrap()["seq"].as_u64())
}

#[track_caller]
fn has_no_gap(stream: &mut impl Iterator<Item = u64>, count: u64) {
    let seqs: Vec<_> = stream.take(count as usize).collect();
    assert_eq!(seqs, (seqs[0]..seqs[0] + count).collect::<Vec<_>>());
}

#[test]
fn every_route_answers() {
    let rig = Rig::full();
    let daemon = rig.start(LOCAL);
    let address = daemon.address();
    has_no_gap(&mut stream(&address), 10);
    wait_until("health", || get(&address, "/healthz").text() == "ok\n");
    assert_eq!(serde_json::from_slice::<Value>(&get(&address, "/status").body).unwrap()["rig"], "demo");
    for camera in ["visible", "infrared"] {
        let path = format!("/snapshot/{camera}.jpg");
        let jpeg = wait_for("a snapshot", || Some(get(&address, &path)).filter(|answer| answer.code == 200));
        let picture = image::load_from_memory(&jpeg.body).unwrap().to_luma8();
        let size = format!("{}x{}", picture.width(), picture.height());
        assert!(daemon.status()["cameras"][camera]["detail"].as_str().unwrap().contains(&size));
        assert!(picture.iter().max().unwrap() - picture.iter().min().unwrap() > 3, "the picture is blank");
    }
    assert!(get(&address, "/").head.contains("default-src 'self'"));
    assert_eq!(get(&address, "/nothing").code, 404);
    assert_eq!(send(&address, "POST /status HTTP/1.1\r\nHost: localhost").code, 405);
    assert_eq!(send(&address, "GET /status HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999").code, 413);
    let huge = send(&address, &format!("GET /status HTTP/1.1\r\nHost: localhost\r\nX: {}", "x".repeat(100_000)));
    assert!([431, 0].contains(&huge.code), "{}", huge.head);
    assert!(run(&mut rig.command("status")).contains(&format!("http://{address}/")));
}

#[test]
fn a_rig_without_pictures_is_not_healthy() {
    let mut rig = Rig::light();
    rig.text = rig.text.replace("'simulated://', loop: true", "/dev/v4l/by-id/pitviper-test-absent");
    let daemon = rig.start(LOCAL);
    let address = daemon.address();
    wait_until("the reason", || get(&address, "/healthz").text().contains("infrared camera"));
    let codes = ["/healthz", "/snapshot/infrared.jpg", "/snapshot/visible.jpg"].map(|path| get(&address, path).code);
    assert_eq!(codes, [503, 503, 404]);
}

#[test]
fn without_the_token_or_a_known_host_nothing_is_served() {
    let rig = Rig::light();
    rig.write("token", &format!("{TOKEN}\n"));
    let daemon = rig.start("http: {listen: '127.0.0.1:0', token_file: token, hosts: [gate.example]}");
    let address = daemon.address();
    let ask = |path: &str, host: &str, login: &str| -> Answer {
        send(&address, &format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: {login}"))
    };
    let bearer = format!("Bearer {TOKEN}");
    let cut_short = format!("Bearer {}", &TOKEN[..16]);
    for path in "/ /page.js /metrics /healthz /status /messages /view /snapshot/infrared.jpg /nothing".split(' ') {
        assert_eq!(get(&address, path).code, 401, "{path}");
        for login in
            ["Bearer", "Bearer wrong", &cut_short, "Basic =", "Basic A", "Basic é", "Basic bWU6d3Jvbmc=", TOKEN]
        {
            assert_eq!(ask(path, "localhost", login).code, 401, "{path} {login}");
        }
        assert_eq!(ask(path, "other.example", &bearer).code, 421, "{path}");
    }
    for host in ["localhost:8700", "GATE.example", "[::1]:8700", "[::1]", &address] {
        assert_eq!(ask("/status", host, &bearer).code, 200, "{host}");
    }
    assert_eq!(ask("/status", "localhost.other.example", &bearer).code, 421);
    assert_eq!(send(&address, &format!("GET /status HTTP/1.0\r\nAuthorization: {bearer}")).code, 421);
    let status = ask("/status", "localhost", "Basic bWU6MDEyMzQ1Njc4OWFiY2RlZjp+Pw==");
    assert_eq!(status.code, 200);
    assert!(!(status.text() + &daemon.log()).contains(TOKEN));

    rig.write("token", "another-token-altogether");
    daemon.reload();
    let codes = [&bearer, "Bearer another-token-altogether"].map(|login| ask("/status", "localhost", login).code);
    assert_eq!(codes, [401, 200]);
}

#[test]
fn twenty_stalled_clients_hold_up_nobody_and_are_cut_off() {
    let rig = Rig::light();
    let daemon = rig.start(LOCAL);
    let address = daemon.address();
    let sockets = || {
        let open = std::fs::read_dir(daemon.process.proc_path("fd")).unwrap().flatten();
        open.filter(|fd| std::fs::read_link(fd.path()).is_ok_and(|to| to.to_string_lossy().starts_with("socket")))
            .count()
    };
    daemon.makes(1);
    let idle = sockets();
    let ways = [String::new(), "GET /status HT".into(), request("/metrics").repeat(200), request("/view").repeat(400)];
    let _stalled: Vec<TcpStream> = ways.iter().cycle().take(20).map(|start| open(&address, start)).collect();
    let streams: Vec<TcpStream> = (0..20).map(|_| open(&address, &request("/messages"))).collect();
    has_no_gap(&mut stream(&address), 50);
    assert_eq!(get(&address, "/metrics").code, 200);
    assert_eq!(daemon.status()["output_drops"], json!({}));
    drop(streams);
    wait_until("the stalled clients to be cut off", || sockets() <= idle);
}

#[test]
fn clients_beyond_the_limit_are_turned_away_and_streams_leave_room_for_the_rest() {
    let rig = Rig::light();
    let daemon = rig.start("http: {listen: '127.0.0.1:0', max_clients: 8}");
    let address = daemon.address();
    let mut clients: Vec<_> = (0..4).map(|_| open(&address, &request("/messages"))).collect();
    // A stream counts once its answer has begun.
    for client in &mut clients {
        client.read_exact(&mut [0; 12]).unwrap();
    }
    assert_eq!(["/messages", "/status"].map(|path| get(&address, path).code), [503, 200]);
    clients.extend((0..4).map(|_| open(&address, "")));
    let mut answer = String::new();
    open(&address, "").read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 503"), "{answer}");
    drop(clients);
    wait_until("room", || get(&address, "/status").code == 200);
}

#[test]
fn a_reload_keeps_clients_unless_the_server_changes_and_a_busy_port_keeps_the_old_one() {
    let mut rig = Rig::light();
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = |port| format!("http: {{listen: '127.0.0.1:{port}'}}");
    let daemon = rig.start(&listen(free_port()));
    let address = daemon.address();
    let mut messages = stream(&address);
    has_no_gap(&mut messages, 2);
    rig.text = rig.text.replace("yard", "lawn");
    rig.configure(&format!("http: {{listen: '{address}'}}"));
    daemon.reload();
    has_no_gap(&mut messages, 20);
    assert!(get(&address, "/view").text().contains(r#""name":"lawn""#));

    rig.configure(&listen(busy.local_addr().unwrap().port()));
    daemon.reload();
    daemon.logs("stop the program that has the port");
    assert_eq!(get(&address, "/status").code, 200);
    rig.configure("http: false");
    daemon.reload();
    assert!(daemon.status()["http"].is_null());
    assert!(TcpListener::bind(&address).is_ok());
}

#[test]
fn two_demos_serve_a_page_each() {
    let demos = [0, 1].map(|_| Daemon::launch(Command::new(binary()).args(["demo", "--simulated"]), "none".into()));
    let addresses = demos.each_ref().map(Daemon::address);
    assert_ne!(addresses[0], addresses[1]);
    for (address, mut demo) in addresses.iter().zip(demos) {
        assert!(address.starts_with("127.0.0.1:"));
        assert!(get(address, "/").text().contains("<title>pitviper"));
        assert_eq!(demo.process.end(Signal::TERM), Some(0));
    }
}
