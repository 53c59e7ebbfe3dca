//! A Kalman filter for a box that moves at a steady speed. Noise scales with the box, and time is in seconds, so it
//! behaves alike at every resolution and frame rate.

use crate::domain::BoundingBox;

// These are standard deviations, in units of the box's size.

/// Of the detector's error in a coordinate.
const JITTER: f32 = 0.05;
/// Of a new object's speed, for each second.
const INITIAL_SPEED: f32 = 3.0;
/// Of the change in speed over one second.
const ACCELERATION: f32 = 1.0;

/// The filter for one coordinate. A box's four are independent, so no matrices are needed.
#[derive(Clone, Copy)]
struct Axis {
    /// In pixels.
    value: f32,
    /// In pixels a second.
    speed: f32,
    value_variance: f32,
    /// Of the value and the speed.
    covariance: f32,
    speed_variance: f32,
}

impl Axis {
    /// Moves on by `dt` seconds. `noise` is the variance that the speed gains in a second.
    fn predict(&mut self, dt: f32, noise: f32) {
        let Self { value_variance, covariance, speed_variance, .. } = *self;
        self.value += self.speed * dt;
        self.value_variance = value_variance + dt * (2.0 * covariance + dt * speed_variance) + noise * dt.powi(3) / 3.0;
        self.covariance = covariance + dt * speed_variance + noise * dt * dt / 2.0;
        self.speed_variance = speed_variance + noise * dt;
    }

    fn scale(&mut self, factor: f32) {
        self.value *= factor;
        self.speed *= factor;
        self.value_variance *= factor * factor;
        self.covariance *= factor * factor;
        self.speed_variance *= factor * factor;
    }

    /// Takes in a measurement, whose variance is `noise`.
    fn correct(&mut self, measured: f32, noise: f32) {
        let Self { value_variance, covariance, speed_variance, .. } = *self;
        let error = measured - self.value;
        let value_gain = value_variance / (value_variance + noise);
        let speed_gain = covariance / (value_variance + noise);
        self.value += value_gain * error;
        self.speed += speed_gain * error;
        self.value_variance = value_variance * (1.0 - value_gain);
        self.covariance = covariance * (1.0 - value_gain);
        self.speed_variance = speed_variance - speed_gain * covariance;
    }
}

/// The estimate of where a box is and how it moves.
#[derive(Clone)]
pub struct Motion {
    centre_x: Axis,
    centre_y: Axis,
    width: Axis,
    height: Axis,
}

impl Motion {
    /// A box that has been seen once, so that its speed is unknown.
    pub fn new(bounds: &BoundingBox) -> Self {
        let size = size_of_box(bounds);
        let axis = |value| Axis {
            value,
            speed: 0.0,
            value_variance: (JITTER * size).powi(2),
            covariance: 0.0,
            speed_variance: (INITIAL_SPEED * size).powi(2),
        };
        let [x, y] = bounds.centre();
        Self { centre_x: axis(x), centre_y: axis(y), width: axis(bounds.width()), height: axis(bounds.height()) }
    }

    /// Moves on by `dt` seconds.
    pub fn predict(&mut self, dt: f32) {
        let noise = (ACCELERATION * self.size()).powi(2);
        // A box that was shrinking behind an obstacle must not go on shrinking while it is hidden.
        self.width.speed = 0.0;
        self.height.speed = 0.0;
        self.centre_x.predict(dt, noise);
        self.centre_y.predict(dt, noise);
        self.width.predict(dt, noise);
        self.height.predict(dt, noise);
    }

    /// Takes in the box that the detector found.
    pub fn correct(&mut self, bounds: &BoundingBox) {
        let noise = (JITTER * self.size()).powi(2);
        let [x, y] = bounds.centre();
        self.centre_x.correct(x, noise);
        self.centre_y.correct(y, noise);
        self.width.correct(bounds.width(), noise);
        self.height.correct(bounds.height(), noise);
    }

    /// Changes to pixels of which there are `x` and `y` times as many across and down.
    pub fn scale(&mut self, [x, y]: [f32; 2]) {
        self.centre_x.scale(x);
        self.centre_y.scale(y);
        self.width.scale(x);
        self.height.scale(y);
    }

    pub fn bounds(&self) -> BoundingBox {
        BoundingBox::around([self.centre_x.value, self.centre_y.value], self.width.value, self.height.value)
    }

    /// How far the box moves in `dt` seconds, in pixels.
    pub fn travel(&self, dt: f32) -> [f32; 2] {
        [self.centre_x.speed * dt, self.centre_y.speed * dt]
    }

    /// The standard deviation of the position in pixels, up to half of the box's size.
    pub fn uncertainty(&self) -> f32 {
        // Both coordinates of the centre have the same variance.
        let deviation = self.centre_x.value_variance.max(0.0).sqrt();
        deviation.min(self.size() / 2.0)
    }

    fn size(&self) -> f32 {
        size_of_box(&self.bounds())
    }
}

/// The side of a square with the same area, and at least one pixel.
fn size_of_box(bounds: &BoundingBox) -> f32 {
    bounds.area().sqrt().max(1.0)
}
