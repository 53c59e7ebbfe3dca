//! A camera on a loopback port that a test can silence, freeze and unplug.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Rig;

const WIDTH: usize = 160;
const HEIGHT: usize = 120;
const INTERVAL: Duration = Duration::from_millis(100);

/// What the camera sends.
#[derive(Clone, Copy, PartialEq)]
pub enum Feed {
    Live,
    /// Nothing, on a connection that stays open.
    Silent,
    /// The last picture, again and again.
    Frozen,
    /// It hangs up.
    Unplugged,
}

/// Sends ten grey pictures a second.
pub struct NetworkCamera {
    port: u16,
    state: Arc<Mutex<State>>,
}

struct State {
    feed: Feed,
    /// Counts the pictures.
    picture: usize,
}

impl NetworkCamera {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { feed: Feed::Live, picture: 0 }));
        let camera = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(client, &state));
            }
        });
        camera
    }

    pub fn set(&self, feed: Feed) {
        self.state.lock().unwrap().feed = feed;
    }

    /// A rig with this as its only camera, the infrared one, with `more` settings.
    pub fn rig(&self, more: &str) -> Rig {
        let pipeline = format!(
            "tcpclientsrc host=127.0.0.1 port={} ! rawvideoparse format=gray8 width={WIDTH} height={HEIGHT} \
             framerate=10/1",
            self.port
        );
        let mut rig = Rig::light();
        rig.text = rig.text.replace("source: 'simulated://', loop: true", &format!("gstreamer: '{pipeline}', {more}"));
        rig
    }
}

fn serve(mut client: TcpStream, state: &Mutex<State>) {
    loop {
        std::thread::sleep(INTERVAL);
        let mut state = state.lock().unwrap();
        match state.feed {
            Feed::Live => state.picture += 1,
            Feed::Frozen => {}
            Feed::Silent => continue,
            Feed::Unplugged => return,
        }
        let levels = picture(state.picture);
        drop(state);
        if client.write_all(&levels).is_err() {
            return;
        }
    }
}

/// A chequered scene, with a little noise that differs in each picture.
fn picture(number: usize) -> Vec<u8> {
    let mut noise = fastrand::Rng::with_seed(number as u64);
    let level = |pixel: usize| {
        let square = (pixel % WIDTH / 20 + pixel / WIDTH / 20) % 2;
        (60 + 60 * square + noise.usize(..5)) as u8
    };
    (0..WIDTH * HEIGHT).map(level).collect()
}
