//! What is in the simulated street. Places are in pixels of the visible camera, and times in seconds.

use crate::domain::BoundingBox;

/// The length of the scene.
pub const SECONDS: f32 = 24.0;

const DUSK_START: f32 = 9.0;
const DUSK_SECONDS: f32 = 4.0;
/// The share of the daylight that is gone at night.
const NIGHT_DIMMING: f32 = 0.97;

/// Where the houses and the sky meet the far pavement.
const HORIZON: f32 = 200.0;
/// The rows of the road, which has a pavement on each side, and of the dashed line on it.
const ROAD_ROWS: std::ops::Range<f32> = 295.0..385.0;
const ROAD_MARKING_ROWS: std::ops::Range<f32> = 368.0..373.0;

const WINDOW_GLASS: Material = Material { colour: [120, 145, 175], celsius: 17.0 };
const PAVING: Material = Material { colour: [195, 190, 180], celsius: 13.0 };
const PAVING_JOINT: Material = Material { colour: [160, 155, 150], celsius: 11.0 };
const ASPHALT: Material = Material { colour: [140, 140, 145], celsius: 15.5 };
const ROAD_MARKING: Material = Material { colour: [240, 240, 230], celsius: 12.0 };

/// How a point of the scene looks to the two cameras.
#[derive(Clone, Copy)]
pub struct Material {
    /// Red, green and blue, by day.
    pub colour: [u8; 3],
    pub celsius: f32,
}

/// Where an actor's centre is at one time.
struct Waypoint {
    time: f32,
    x: f32,
}

/// A person or a car that moves across the scene, at a steady speed between its waypoints.
pub struct Actor {
    pub id: u32,
    /// `person` or `car`.
    pub label: &'static str,
    centre_y: f32,
    /// The actor is in the scene from the first waypoint's time to the last's.
    path: &'static [Waypoint],
    colour: [u8; 3],
}

const ACTORS: [Actor; 6] = [
    Actor {
        id: 1,
        label: "person",
        centre_y: 250.0,
        path: &[Waypoint { time: 0.0, x: 70.0 }, Waypoint { time: 24.0, x: 580.0 }],
        colour: [50, 20, 25],
    },
    Actor {
        id: 2,
        label: "person",
        centre_y: 430.0,
        path: &[
            Waypoint { time: 0.0, x: 590.0 },
            Waypoint { time: 8.0, x: 430.0 },
            Waypoint { time: 16.0, x: 430.0 },
            Waypoint { time: 24.0, x: 150.0 },
        ],
        colour: [20, 30, 60],
    },
    Actor {
        id: 3,
        label: "person",
        centre_y: 430.0,
        path: &[Waypoint { time: 1.0, x: -20.0 }, Waypoint { time: 9.0, x: 240.0 }, Waypoint { time: 16.0, x: -20.0 }],
        colour: [20, 40, 25],
    },
    Actor {
        id: 4,
        label: "person",
        centre_y: 245.0,
        path: &[Waypoint { time: 12.0, x: 660.0 }, Waypoint { time: 24.0, x: 200.0 }],
        colour: [35, 30, 30],
    },
    Actor {
        id: 5,
        label: "car",
        centre_y: 340.0,
        path: &[Waypoint { time: 1.0, x: -60.0 }, Waypoint { time: 8.0, x: 700.0 }],
        colour: [70, 12, 16],
    },
    Actor {
        id: 6,
        label: "car",
        centre_y: 340.0,
        path: &[Waypoint { time: 15.0, x: 700.0 }, Waypoint { time: 22.0, x: -60.0 }],
        colour: [15, 25, 65],
    },
];

struct House {
    left: f32,
    right: f32,
    /// The row of its top edge.
    roof: f32,
    wall: Material,
}

const HOUSES: [House; 4] = [
    House { left: 20.0, right: 150.0, roof: 70.0, wall: Material { colour: [205, 170, 140], celsius: 14.0 } },
    House { left: 175.0, right: 290.0, roof: 30.0, wall: Material { colour: [170, 175, 185], celsius: 12.0 } },
    House { left: 330.0, right: 470.0, roof: 90.0, wall: Material { colour: [215, 205, 170], celsius: 15.0 } },
    House { left: 500.0, right: 625.0, roof: 50.0, wall: Material { colour: [190, 150, 140], celsius: 13.0 } },
];

/// Every actor in the scene at `time`, with its whole box, which may reach outside the image.
pub fn truth(time: f32) -> impl Iterator<Item = (&'static Actor, BoundingBox)> {
    ACTORS.iter().filter_map(move |actor| Some((actor, actor.bounds(time)?)))
}

/// From 1 by day to almost nothing at night.
pub fn daylight(time: f32) -> f32 {
    let dusk_progress = ((time - DUSK_START) / DUSK_SECONDS).clamp(0.0, 1.0);
    1.0 - NIGHT_DIMMING * dusk_progress
}

impl Actor {
    fn is_car(&self) -> bool {
        self.label == "car"
    }

    /// `None` while the actor is not in the scene.
    fn bounds(&self, time: f32) -> Option<BoundingBox> {
        let leg = self.path.windows(2).find(|leg| (leg[0].time..=leg[1].time).contains(&time))?;
        let from = &leg[0];
        let to = &leg[1];
        let centre_x = from.x + (to.x - from.x) * (time - from.time) / (to.time - from.time);
        let width = if self.is_car() { 96.0 } else { 28.0 };
        let height = if self.is_car() { 40.0 } else { 76.0 };
        Some(BoundingBox::around([centre_x, self.centre_y], width, height))
    }

    /// The material at a point of the actor's box, given from -1 to 1 on both axes. `None` outside its outline.
    pub fn material_at(&self, x: f32, y: f32, time: f32) -> Option<Material> {
        // Both shapes are the same on the left and on the right.
        let celsius = if self.is_car() { car_celsius(x.abs(), y) } else { person_celsius(x.abs(), y, time) };
        Some(Material { colour: self.colour, celsius: celsius? })
    }
}

/// The right half of a car: cabin, body and wheel, from the top down.
fn car_celsius(x: f32, y: f32) -> Option<f32> {
    if y < -0.3 {
        let in_cabin = x < 0.7 + 0.2 * (y + 1.0);
        return in_cabin.then_some(31.0);
    }
    if y < 0.7 {
        return Some(33.0);
    }
    let in_wheel = (x - 0.6).abs() < 0.2;
    in_wheel.then_some(34.0)
}

/// The right half of a walking person: head, torso and leg, from the top down.
fn person_celsius(x: f32, y: f32, time: f32) -> Option<f32> {
    if y < -0.62 {
        let in_head = x * x + (2.7 * (y + 0.8)).powi(2) < 0.36;
        return in_head.then_some(35.5);
    }
    if y < 0.2 {
        return Some(32.0);
    }
    let stride = 0.15 * (time * 7.0).sin().abs();
    let in_leg = x < 0.8 + stride && x > stride * y;
    in_leg.then_some(31.0)
}

/// The material at a point of the empty street.
pub fn backdrop(x: f32, y: f32) -> Material {
    if y < HORIZON {
        return match HOUSES.iter().find(|house| house.covers(x, y)) {
            Some(house) => house.material_at(x, y),
            None => sky(y),
        };
    }
    if !ROAD_ROWS.contains(&y) {
        let in_joint = (x + 0.4 * y).rem_euclid(83.0) < 3.0;
        return if in_joint { PAVING_JOINT } else { PAVING };
    }
    let in_dash = ROAD_MARKING_ROWS.contains(&y) && x.rem_euclid(70.0) < 40.0;
    if in_dash { ROAD_MARKING } else { ASPHALT }
}

/// The sky is paler and warmer towards the horizon.
fn sky(y: f32) -> Material {
    let red = (150.0 + y / 4.0) as u8;
    let green = (190.0 + y / 6.0) as u8;
    Material { colour: [red, green, 240], celsius: 4.0 + y / 50.0 }
}

impl House {
    fn covers(&self, x: f32, y: f32) -> bool {
        (self.left..self.right).contains(&x) && y >= self.roof
    }

    /// The front is a grid of four bays to a storey, with a window in each.
    fn material_at(&self, x: f32, y: f32) -> Material {
        let storey_height = 26.0 + self.roof / 8.0;
        let bay = (x - self.left) / (self.right - self.left) * 4.0;
        let storey = (y - self.roof) / storey_height;
        let in_window = (0.25..0.75).contains(&bay.fract()) && (0.35..0.85).contains(&storey.fract());
        if in_window { WINDOW_GLASS } else { self.wall }
    }
}
