//! A rig without a model whose radiometric camera, on a loopback port, shows a spot as hot as the test says.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::Duration;

use serde_json::Value;

use super::{Daemon, Rig, run, wait_for};

const WIDTH: usize = 160;
const HEIGHT: usize = 120;
const INTERVAL: Duration = Duration::from_millis(100);
const ROOM_C: u16 = 20;

/// The camera, and the rig's folder. Its zone `racks` has the alarm `hot`, above 80 °C.
pub struct Furnace {
    pub rig: Rig,
    spot_c: Arc<AtomicU16>,
}

impl Furnace {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut rig = Rig::light();
        rig.text = format!(
            "name: demo\nstate_dir: state\n\
             cameras: {{infrared: {{kelvin_per_count: 0.01, tamper: false, gstreamer: 'tcpclientsrc host=127.0.0.1 \
             port={} ! rawvideoparse format=gray16-le width={WIDTH} height={HEIGHT} framerate=10/1'}}}}\n\
             zones: [{{name: racks, polygon: [[0, 0], [80, 0], [80, 80], [0, 80]]}}]\n\
             alarms: [{{name: hot, zone: racks, above_c: 80, for_s: 0.3}}]\n",
            listener.local_addr().unwrap().port()
        );
        let furnace = Self { rig, spot_c: Arc::new(AtomicU16::new(ROOM_C)) };
        let spot_c = furnace.spot_c.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let spot_c = spot_c.clone();
                std::thread::spawn(move || serve(client, &spot_c));
            }
        });
        furnace
    }

    /// `rest` is added to the rig file.
    pub fn configure(&self, rest: &str) {
        self.rig.write("rig.yaml", &format!("{}{rest}\n", self.rig.text));
    }

    pub fn start(&self, rest: &str) -> Daemon {
        self.configure(rest);
        self.rig.launch(&mut self.rig.command("run"))
    }

    pub fn set(&self, celsius: u16) {
        self.spot_c.store(celsius, Relaxed);
    }

    /// Heats the spot, and gives the id of the alarm that follows.
    pub fn ignite(&self, daemon: &Daemon) -> String {
        let before = daemon.log().matches("ALARM ").count();
        self.set(200);
        wait_for("an alarm", || {
            let log = daemon.log();
            let line = log.lines().filter(|line| line.contains("ALARM ")).nth(before)?;
            Some(line.rsplit_once('(')?.1.strip_suffix(')')?.to_owned())
        })
    }

    pub fn quench(&self, daemon: &Daemon) {
        self.set(ROOM_C);
        daemon.status_when("the alarm's end", |status| status["alarms"]["rules"][0]["active"] == 0);
    }

    /// What `pitviper alarms --json` lists with these further arguments.
    pub fn stored(&self, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_str(&run(self.rig.command("alarms").arg("--json").args(arguments))).unwrap()
    }
}

fn serve(mut client: TcpStream, spot_c: &AtomicU16) {
    let mut noise = fastrand::Rng::with_seed(1);
    loop {
        std::thread::sleep(INTERVAL);
        let spot_c = spot_c.load(Relaxed);
        let level = |pixel: usize| {
            let is_in_spot = (30..40).contains(&(pixel % WIDTH)) && (30..40).contains(&(pixel / WIDTH));
            let celsius = if is_in_spot { spot_c } else { ROOM_C - (pixel % WIDTH / 20) as u16 };
            (27_315 + 100 * celsius + noise.u16(..100)).to_le_bytes()
        };
        if client.write_all(&(0..WIDTH * HEIGHT).flat_map(level).collect::<Vec<u8>>()).is_err() {
            return;
        }
    }
}
