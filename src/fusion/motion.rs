//! A Kalman filter for a box that moves at a steady speed. Noise scales with the box, and time is in seconds, so it
//! behaves alike at every resolution and frame rate.

use crate::domain::BoundingBox;

/// In box sizes: the detector's jitter, the doubt about a new object's speed, and how much speed changes in a second.
const JITTER: f32 = 0.05;
const FIRST_SPEED: f32 = 3.0;
const ACCELERATION: f32 = 1.0;

/// One coordinate with its speed. The four are independent, so no matrices are needed.
#[derive(Clone, Copy)]
struct Axis {
    value: f32,
    speed: f32,
    /// The value's variance, the covariance, and the speed's variance.
    doubt: [f32; 3],
}

impl Axis {
    fn predict(&mut self, dt: f32, noise: f32) {
        let [p, c, s] = self.doubt;
        self.value += self.speed * dt;
        self.doubt = [
            p + dt * (2.0 * c + dt * s) + noise * dt.powi(3) / 3.0,
            c + dt * s + noise * dt * dt / 2.0,
            s + noise * dt,
        ];
    }

    fn correct(&mut self, seen: f32, noise: f32) {
        let ([p, c, s], error) = (self.doubt, seen - self.value);
        let (gain, speed_gain) = (p / (p + noise), c / (p + noise));
        (self.value, self.speed) = (self.value + gain * error, self.speed + speed_gain * error);
        self.doubt = [p * (1.0 - gain), c * (1.0 - gain), s - speed_gain * c];
    }
}

/// Centre x, centre y, width and height.
#[derive(Clone)]
pub struct Motion([Axis; 4]);

fn coordinates(bounds: &BoundingBox) -> [f32; 4] {
    [bounds.centre()[0], bounds.centre()[1], bounds.width(), bounds.height()]
}

impl Motion {
    pub fn new(bounds: &BoundingBox) -> Self {
        let size = bounds.area().sqrt().max(1.0);
        Self(coordinates(bounds).map(|value| Axis {
            value,
            speed: 0.0,
            doubt: [(JITTER * size).powi(2), 0.0, (FIRST_SPEED * size).powi(2)],
        }))
    }

    fn size(&self) -> f32 {
        self.bounds().area().sqrt().max(1.0)
    }

    pub fn predict(&mut self, dt: f32) {
        let noise = (ACCELERATION * self.size()).powi(2);
        // A box that was shrinking behind an obstacle must not go on shrinking while it is hidden.
        self.0[2..].iter_mut().for_each(|side| side.speed = 0.0);
        self.0.iter_mut().for_each(|axis| axis.predict(dt, noise));
    }

    pub fn correct(&mut self, bounds: &BoundingBox) {
        let noise = (JITTER * self.size()).powi(2);
        self.0.iter_mut().zip(coordinates(bounds)).for_each(|(axis, seen)| axis.correct(seen, noise));
    }

    pub fn bounds(&self) -> BoundingBox {
        BoundingBox::around([self.0[0].value, self.0[1].value], self.0[2].value, self.0[3].value)
    }

    /// How far the box moves in `dt` seconds.
    pub fn travel(&self, dt: f32) -> [f32; 2] {
        [self.0[0].speed * dt, self.0[1].speed * dt]
    }

    /// How far from its prediction the object may well be.
    pub fn leeway(&self) -> f32 {
        self.0[0].doubt[0].max(0.0).sqrt().min(self.size() / 2.0)
    }
}
