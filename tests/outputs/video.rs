//! The RTSP streams, in ffmpeg and GStreamer.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::support::*;

/// Whether ffmpeg decodes five pictures. The last is left in `file`.
fn ffmpeg_plays(url: &str, transport: &str, file: &std::path::Path) -> bool {
    let mut command = Command::new("timeout");
    command.args(["60", "ffmpeg", "-nostdin", "-v", "error", "-xerror", "-analyzeduration", "1", "-fpsprobesize", "0"]);
    command.args(["-rtsp_transport", transport, "-i", url, "-frames:v", "5", "-update", "1", "-y"]).arg(file);
    command.output().unwrap().status.success() && file.exists()
}

fn gstreamer_plays(url: &str) -> bool {
    let pipeline = format!("rtspsrc latency=100 location={url} ! decodebin ! identity eos-after=5 ! fakesink");
    let output = Command::new("timeout").args(["60", "gst-launch-1.0"]).args(pipeline.split(' ')).output().unwrap();
    String::from_utf8_lossy(&output.stdout).contains("Got EOS")
}

/// A viewer who asks for the stream, and then reads nothing.
fn stalled_viewer(address: &str, stream: &str) -> TcpStream {
    let url = format!("rtsp://{address}/{stream}");
    let transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1";
    let mut connection = open(address, &format!("SETUP {url}/stream=0 RTSP/1.0\r\nCSeq: 1\r\n{transport}\r\n\r\n"));
    rustix::net::sockopt::set_socket_recv_buffer_size(&connection, 4096).unwrap();
    let mut answer = [0; 1024];
    let length = connection.read(&mut answer).unwrap();
    let answer = String::from_utf8_lossy(&answer[..length]);
    let session = answer.split("Session: ").nth(1).and_then(|rest| rest.split([';', '\r']).next()).expect(&answer);
    write!(connection, "PLAY {url} RTSP/1.0\r\nCSeq: 2\r\nSession: {session}\r\n\r\n").unwrap();
    connection
}

fn is_encoding(daemon: &Daemon) -> bool {
    let threads = std::fs::read_dir(daemon.process.proc_path("task")).unwrap().flatten();
    threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("comm")).ok()).any(|name| name == "in:src\n")
}

#[test]
fn both_players_play_every_stream_beside_ten_stalled_viewers_and_nothing_is_encoded_unwatched() {
    require!("ffmpeg", "gst-launch-1.0");
    let mut rig = Rig::full();
    rig.text = rig.text.replace("evidence:\n  max_mb: 100", "evidence: false\nmax_fps: 10");
    let address = format!("127.0.0.1:{}", free_port());
    let mut daemon = rig.start(&format!("rtsp: {{listen: '{address}'}}"));
    daemon.makes(3);
    assert!(!is_encoding(&daemon));

    let stalled: Vec<TcpStream> = std::thread::scope(|scope| {
        let viewers: Vec<_> = (0..10).map(|_| scope.spawn(|| stalled_viewer(&address, "visible"))).collect();
        viewers.into_iter().map(|viewer| viewer.join().unwrap()).collect()
    });
    daemon.status_when("ten viewers", |status| status["rtsp"]["viewers"] == 10);
    assert!(is_encoding(&daemon));
    for (stream, transport) in [("visible", "tcp"), ("infrared", "udp"), ("overlay", "tcp")] {
        let url = format!("rtsp://{address}/{stream}");
        let file = rig.path(&format!("{stream}.png"));
        assert!(ffmpeg_plays(&url, transport, &file) && gstreamer_plays(&url), "{stream}");
        let picture = image::open(file).unwrap().into_rgb8();
        let is_of_an_alarms_box =
            |[red, green, blue]: [u8; 3]| red > 200 && (40..110).contains(&green) && (40..110).contains(&blue);
        assert!(picture.pixels().filter(|pixel| is_of_an_alarms_box(pixel.0)).count() > 200, "{stream}");
    }
    assert_eq!(daemon.status()["output_drops"], serde_json::json!({}));

    drop(stalled);
    daemon.status_when("the viewers to go", |status| status["rtsp"]["viewers"] == 0);
    wait_until("the encoder to stop", || !is_encoding(&daemon));
    let _watching = stalled_viewer(&address, "visible");
    assert_eq!(daemon.process.end(Signal::TERM), Some(0));
}

#[test]
fn a_password_is_asked_for_and_changed_by_a_reload_and_a_lost_camera_is_shown_as_lost() {
    require!("ffmpeg", "gst-launch-1.0");
    let camera = NetworkCamera::start();
    let rig = camera.rig("");
    let address = format!("127.0.0.1:{}", free_port());
    rig.write("password", "first-password\n");
    let daemon = rig.start(&format!("rtsp: {{listen: '{address}', username: recorder, password_file: password}}"));
    daemon.makes(3);
    let file = rig.path("last.png");
    let plays = |login: &str| ffmpeg_plays(&format!("rtsp://{login}{address}/infrared"), "tcp", &file);
    assert!(!plays("") && !plays("recorder:wrong@") && !plays("pitviper:first-password@"));
    assert!(plays("recorder:first-password@"));
    let brightness = || image::open(&file).unwrap().into_luma8().iter().filter(|&&level| level > 100).count();
    assert!(brightness() > 10_000);

    rig.write("password", "second-password\n");
    daemon.reload();
    assert!(!plays("recorder:first-password@"), "{}", daemon.log());
    assert!(gstreamer_plays(&format!("rtsp://recorder:second-password@{address}/overlay")));
    camera.set(Feed::Unplugged);
    daemon.has_problem("camera_infrared", "lost");
    assert!(plays("recorder:second-password@"));
    assert!(brightness() < 3000);
}

#[test]
fn a_busy_port_fails_the_start_and_a_flood_of_idle_connections_ousts_no_viewer() {
    let rig = Rig::light();
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = busy.local_addr().unwrap().to_string();
    let outputs = format!("rtsp: {{listen: '{address}'}}");
    rig.start(&outputs).logs("`outputs.rtsp.listen`: cannot listen");
    drop(busy);
    let daemon = rig.start(&outputs);
    daemon.makes(1);
    let _viewer = stalled_viewer(&address, "infrared");
    let is_answered = |connection: &mut TcpStream| connection.read(&mut [0; 64]).is_ok_and(|length| length > 0);
    let mut connections: Vec<TcpStream> = (0..70).map(|_| open(&address, "")).collect();
    assert!(!is_answered(&mut connections[0]));
    write!(connections[69], "OPTIONS * RTSP/1.0\r\nCSeq: 1\r\n\r\n").unwrap();
    assert!(is_answered(&mut connections[69]));
    assert_eq!(daemon.status()["rtsp"]["viewers"], 1);
}
