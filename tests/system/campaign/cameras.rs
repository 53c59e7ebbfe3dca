//! Cameras on loopback that send the footage over TCP, and go wrong when they are told to.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::faults::{Fault, Kind};
use super::footage::{FPS, Footage, Lens, Light, Raster};

/// What a rig's cameras look at. Both follow one clock.
#[derive(Clone)]
pub struct Scene {
    pub footage: Arc<Footage>,
    pub light: Light,
    pub start: Instant,
}

impl Scene {
    pub fn tick_at(&self, time: Instant) -> usize {
        (time.saturating_duration_since(self.start).as_secs_f64() * FPS as f64) as usize
    }
}

/// It stops sending when it is dropped.
pub struct NetworkCamera {
    pub lens: Lens,
    port: u16,
    fault: Arc<Mutex<Option<Fault>>>,
}

impl NetworkCamera {
    pub fn start(lens: Lens, scene: Scene) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let fault = Arc::default();
        let sender = Sender { lens, scene, listener, client: None, last: Vec::new(), held: Vec::new() };
        let orders = Arc::downgrade(&fault);
        std::thread::spawn(move || sender.run(&orders));
        Self { lens, port, fault }
    }

    pub fn set_fault(&self, fault: Option<&Fault>) {
        *self.fault.lock().unwrap() = fault.cloned();
    }

    pub fn pipeline(&self) -> String {
        let decoder = match self.lens {
            Lens::Visible => "pnmdec",
            Lens::Infrared => "rawvideoparse format=gray16-le width=320 height=256 framerate=10/1",
        };
        format!("tcpclientsrc host=127.0.0.1 port={} blocksize=262144 ! {decoder}", self.port)
    }
}

struct Sender {
    lens: Lens,
    scene: Scene,
    listener: TcpListener,
    client: Option<TcpStream>,
    /// The last frame, as it was sent.
    last: Vec<u8>,
    /// Frames that wait for a burst.
    held: Vec<u8>,
}

impl Sender {
    fn run(mut self, orders: &Weak<Mutex<Option<Fault>>>) {
        while let Some(orders) = orders.upgrade() {
            let tick = self.scene.tick_at(Instant::now()) + 1;
            let due = self.scene.start + Duration::from_secs(tick as u64) / FPS as u32;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            while let Ok((client, _)) = self.listener.accept() {
                client.set_nodelay(true).unwrap();
                client.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
                self.client = Some(client);
            }
            let fault = orders.lock().unwrap().clone();
            self.send(tick, fault.as_ref());
        }
    }

    fn send(&mut self, tick: usize, fault: Option<&Fault>) {
        let kind = fault.map(|fault| fault.kind);
        match kind {
            Some(Kind::Unplugged) => return self.client = None,
            Some(Kind::Silent) => return,
            Some(Kind::Trickle) if !tick.is_multiple_of(FPS) => return,
            Some(Kind::Frozen) => {}
            _ => self.last = self.capture(tick, fault),
        }
        self.held.extend_from_slice(&self.last);
        if kind == Some(Kind::Bursts) && !tick.is_multiple_of(5) {
            return;
        }
        if let Some(client) = &mut self.client
            && client.write_all(&self.held).is_err()
        {
            self.client = None;
        }
        self.held.clear();
    }

    fn capture(&self, tick: usize, fault: Option<&Fault>) -> Vec<u8> {
        let delay = fault.map_or(0, |fault| (fault.delay_s() * FPS as f32).round() as usize);
        let image = self.scene.footage.image(self.lens, self.scene.light.frame_at(tick.saturating_sub(delay)));
        match fault {
            Some(fault) => self.encode(&fault.spoil(self.lens, image), tick),
            None => self.encode(image, tick),
        }
    }

    /// With a sensor's noise, so that a covered camera is not a frozen one.
    fn encode(&self, image: &Raster, tick: usize) -> Vec<u8> {
        let mut noise = vec![0; image.levels.len()];
        fastrand::Rng::with_seed(tick as u64).fill(&mut noise);
        let noisy = image.levels.iter().zip(noise).map(|(level, noise)| level + u16::from(noise & 3));
        if self.lens == Lens::Infrared {
            return noisy.flat_map(u16::to_le_bytes).collect();
        }
        let mut bytes = format!("P6\n{} {}\n255\n", image.width, image.height).into_bytes();
        bytes.extend(noisy.map(|level| level.min(255) as u8));
        bytes
    }
}
