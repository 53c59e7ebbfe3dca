//! A made-up machine for one rig: the stand-ins of `tests/stand_in`, with an Argus and video nodes in its folder.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;

use super::{Outcome, Rig, repository};

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in");
    Outcome::of(Command::new(repository("tests/stand_in/build.sh")).arg(&folder)).ok();
    folder
});

/// From now on, the rig's commands see the stand-ins, and look for devices and for Argus under `machine/`.
pub fn use_stand_ins(rig: &mut Rig) {
    let plugins = std::env::join_paths([BUILT.join("nvidia"), BUILT.join("webcam")]).unwrap();
    std::fs::create_dir_all(rig.path("machine/tmp")).unwrap();
    rig.env.extend([
        ("PITVIPER_SYSROOT", rig.path("machine")),
        ("GST_PLUGIN_PATH", plugins.into()),
        ("GST_REGISTRY", BUILT.join("registry.bin")),
        ("LD_PRELOAD", BUILT.join("mode_list.so")),
    ]);
}

/// A `/dev/videoN` of the made-up machine.
#[derive(Clone, Copy, Default)]
pub struct Node<'a> {
    pub number: u32,
    pub name: &'a str,
    /// Such as `YUYV 640x480@30`.
    pub modes: &'a [&'a str],
    /// For a camera on USB. All of them are of one model.
    pub serial: Option<&'a str>,
}

impl Node<'_> {
    /// As udev does, this takes a by-id name over from a camera with the same serial number.
    pub fn plug_into(self, rig: &Rig) {
        let Self { number, name, modes, serial } = self;
        let class = format!("machine/sys/class/video4linux/video{number}");
        rig.write(&format!("{class}/name"), name);
        rig.write(&format!("{class}/index"), "0");
        rig.write(&format!("machine/dev/video{number}"), modes.join("\n"));
        let Some(serial) = serial else { return };
        std::fs::create_dir_all(rig.path(&format!("{class}/device"))).unwrap();
        for (file, value) in [("idVendor", "1234"), ("idProduct", "5678"), ("serial", serial)] {
            rig.write(&format!("{class}/{file}"), value);
        }
        for link in [format!("by-id/usb-{serial}"), format!("by-path/port-{number}")] {
            let link = rig.path(&format!("machine/dev/v4l/{link}"));
            std::fs::create_dir_all(link.parent().unwrap()).unwrap();
            let _ = std::fs::remove_file(&link);
            symlink(format!("../../video{number}"), link).unwrap();
        }
    }
}

/// The `source` key for a name under the made-up `/dev`. Only a path that starts at the real one is taken for a device.
pub fn device_source(rig: &Rig, name: &str) -> String {
    format!("source: /dev/..{}", rig.path("machine/dev").join(name).display())
}

/// A stand-in for nvargus-daemon. Dropping it is a crash: the connections close, and the socket's file stays.
pub struct Argus {
    socket: PathBuf,
    is_stopping: Arc<AtomicBool>,
    server: Option<JoinHandle<()>>,
}

impl Argus {
    /// `modes` is as `1920x1080@30 1280x720@60`, or empty for no camera.
    pub fn start(rig: &Rig, modes: &str) -> Self {
        let socket = rig.path("machine/tmp/argus_socket");
        let _ = std::fs::remove_file(&socket);
        let listener = UnixListener::bind(&socket).unwrap();
        let greeting = format!("{modes}\n");
        let is_stopping = Arc::new(AtomicBool::new(false));
        let stop = is_stopping.clone();
        let server = std::thread::spawn(move || {
            let mut clients = Vec::new();
            for mut client in listener.incoming().flatten().take_while(|_| !stop.load(Relaxed)) {
                // A client that only knocked has gone already.
                let _ = client.write_all(greeting.as_bytes());
                clients.push(client);
            }
        });
        Self { socket, is_stopping, server: Some(server) }
    }
}

impl Drop for Argus {
    fn drop(&mut self) {
        self.is_stopping.store(true, Relaxed);
        if UnixStream::connect(&self.socket).is_ok() {
            let _ = self.server.take().map(JoinHandle::join);
        }
    }
}
