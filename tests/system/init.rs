//! `init` with RTSP addresses, the rig's name, and the first mistakes in a rig file.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::support::daemon::Daemon;
use crate::support::*;

/// `init` for the file `new/rig.yaml`, with the simulated rig's model.
fn init(rig: &Rig, flags: &[&str]) -> Command {
    let mut command = rig.program();
    command.args(["init", "--force", "--config", "new/rig.yaml", "--model", "simulated.onnx"]).args(flags);
    command
}

fn assert_no_password(text: &str) {
    assert!(!text.contains("zebra7") && !text.contains("quokka9"), "{text}");
}

#[test]
fn a_password_in_an_address_goes_to_a_protected_file_and_logs_in() {
    const PASSWORD: &str = "zebra7 @#:\"quokka9";
    let probe = "import gi; gi.require_version('GstRtspServer', '1.0')";
    if !Command::new("/usr/bin/python3").args(["-c", probe]).output().is_ok_and(|output| output.status.success()) {
        return skip("python3-gi and gir1.2-gst-rtsp-server-1.0").unwrap_or(());
    }
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let script = repository("tests/reference/rtsp_server.py");
    let _server =
        Daemon::spawn(Command::new("/usr/bin/python3").arg(script).args([&port, "digest", "admin", PASSWORD]));

    let mut rig = Rig::simulated_once();
    rig.write("root/etc/group", "video:x:44:pitviper\npitviper:x:987:\n");
    rig.env.push(("PITVIPER_SYSROOT", rig.path("root")));
    let address = |password: &str| format!("rtsp://admin:{password}@127.0.0.1:{port}/live");
    rig.write("typed", address("zebra7%20%40%23%3A%22quokka9") + "\n");
    let mut command = init(&rig, &["--visible", &address(PASSWORD), "--infrared", "-"]);
    let outcome = Outcome::of(command.stdin(std::fs::File::open(rig.path("typed")).unwrap())).ok();
    assert_no_password(&(outcome.stdout + &outcome.stderr + &rig.read("new/rig.yaml")));

    for file in ["new/rig.visible.password", "new/rig.infrared.password"] {
        assert_eq!(rig.read(file), format!("{PASSWORD}\n"));
        let metadata = rig.path(file).metadata().unwrap();
        if rustix::process::geteuid().is_root() {
            assert_eq!([metadata.gid(), metadata.mode() & 0o777], [987, 0o640]);
        } else {
            assert_eq!(metadata.mode() & 0o777, 0o600);
        }
    }
    let mut daemon = Daemon::spawn(rig.program().args(["run", "--config", "new/rig.yaml"]));
    daemon.in_mode("fused");
    daemon.stop();
}

#[test]
fn a_mistyped_address_is_refused_without_being_repeated() {
    let rig = Rig::simulated_once();
    for flags in [
        &["--visible", "rstp://admin:zebra7@127.0.0.1/live"][..],
        &["--visible", "admin:zebra7@127.0.0.1/live"],
        &["--visible", "rtsp://admin:zebra7@a/quokka9@localhost/live"],
        &["--visible", "rtsp://:zebra7@127.0.0.1/live"],
        &["--infrared", "rtsp://admin:zebra7%0Aquokka9@127.0.0.1/live"],
        &["--infrared", "-"],
        &["rtsp://admin:zebra7 quokka9@127.0.0.1/live"],
        &["--force=rtsp://admin:zebra7@127.0.0.1/live"],
    ] {
        let outcome = Outcome::of(&mut init(&rig, flags));
        assert_eq!(outcome.status, 2, "{flags:?}: {}", outcome.stderr);
        assert_no_password(&(outcome.stdout + &outcome.stderr));
        assert!(!rig.path("new").exists());
    }
}

#[test]
fn a_token_in_an_address_protects_the_rig_file() {
    let rig = Rig::simulated_once();
    let outcome = Outcome::of(&mut init(&rig, &["--visible", "rtsp://127.0.0.1/live?token=zebra7"])).ok();
    assert_no_password(&(outcome.stdout + &outcome.stderr));
    assert_eq!(rig.path("new/rig.yaml").metadata().unwrap().mode() & 0o007, 0);
}

#[test]
fn a_name_is_the_same_on_one_board_and_differs_between_boards_of_one_image() {
    let mut rig = Rig::simulated_once();
    rig.env.push(("PITVIPER_SYSROOT", rig.path("root")));
    rig.write("root/etc/machine-id", "the same in the image\n");
    rig.write("root/sys/class/net/eth0/device", "");
    rig.write("root/sys/class/net/eth0/addr_assign_type", "0\n");
    let name_on = |serial: &str, hardware_address: &str| {
        rig.write("root/proc/device-tree/serial-number", format!("{serial}\0"));
        rig.write("root/sys/class/net/eth0/address", hardware_address);
        Outcome::of(&mut init(&rig, &[])).ok();
        rig.read("new/rig.yaml").split('"').nth(1).unwrap().to_owned()
    };
    assert_eq!(name_on("1421", "02:00:00:00:00:01"), name_on("1421", "02:00:00:00:00:02"));
    assert_ne!(name_on("1421", "02:00:00:00:00:01"), name_on("1422", "02:00:00:00:00:01"));
    let name = name_on("0", "02:00:00:00:00:01");
    assert_ne!(name, name_on("0", "02:00:00:00:00:02"));
    assert!(name.strip_prefix("rig-").unwrap().chars().all(|digit| digit.is_ascii_hexdigit()), "{name}");

    rig.write("new/rig.yaml", rig.read("new/rig.yaml") + "outputs: {mqtt: {url: 'mqtt://127.0.0.1'}}\n");
    Outcome::of(rig.program().args(["check", "--config", "new/rig.yaml"])).ok();
}

#[test]
fn an_unknown_key_gets_a_suggestion_only_when_one_is_close() {
    for (key, suggestion) in [
        ("sorce", Some("source")),
        ("fsp", Some("fps")),
        ("Time-Offset", Some("time_offset_ms")),
        ("exposure", None),
        ("url", None),
        ("id", None),
    ] {
        let said = Rig::new(&format!("cameras:\n  visible:\n    {key}: 1\n")).run("check").stderr;
        let suggested = said.split_once("did you mean `").and_then(|(_, rest)| rest.split('`').next());
        assert_eq!(suggested, suggestion, "{said}");
        assert!(said.contains("The keys here are: source"), "{said}");
    }
}
