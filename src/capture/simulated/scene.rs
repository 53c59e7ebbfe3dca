//! What is in the simulated street, in pixels of the visible camera.

use crate::domain::BoundingBox;

pub const SECONDS: f32 = 24.0;

/// A colour by day and a temperature in degrees Celsius.
pub type Surface = ([u8; 3], f32);

/// Something that moves along a lane, at a steady speed between its way points.
pub struct Actor {
    pub id: u32,
    pub label: &'static str,
    lane: f32,
    /// Times and places of the centre.
    path: &'static [(f32, f32)],
    colour: [u8; 3],
}

const ACTORS: [Actor; 6] = [
    Actor { id: 1, label: "person", lane: 250.0, path: &[(0.0, 70.0), (24.0, 580.0)], colour: [50, 20, 25] },
    Actor {
        id: 2,
        label: "person",
        lane: 430.0,
        path: &[(0.0, 590.0), (8.0, 430.0), (16.0, 430.0), (24.0, 150.0)],
        colour: [20, 30, 60],
    },
    Actor {
        id: 3,
        label: "person",
        lane: 430.0,
        path: &[(1.0, -20.0), (9.0, 240.0), (16.0, -20.0)],
        colour: [20, 40, 25],
    },
    Actor { id: 4, label: "person", lane: 245.0, path: &[(12.0, 660.0), (24.0, 200.0)], colour: [35, 30, 30] },
    Actor { id: 5, label: "car", lane: 340.0, path: &[(1.0, -60.0), (8.0, 700.0)], colour: [70, 12, 16] },
    Actor { id: 6, label: "car", lane: 340.0, path: &[(15.0, 700.0), (22.0, -60.0)], colour: [15, 25, 65] },
];

/// Everything on stage at `time`, with its whole box, which may reach outside the picture.
pub fn truth(time: f32) -> impl Iterator<Item = (&'static Actor, BoundingBox)> {
    ACTORS.iter().filter_map(move |actor| {
        let leg = actor.path.windows(2).find(|leg| (leg[0].0..=leg[1].0).contains(&time))?;
        let x = leg[0].1 + (leg[1].1 - leg[0].1) * (time - leg[0].0) / (leg[1].0 - leg[0].0);
        let (width, height) = if actor.label == "car" { (96.0, 40.0) } else { (28.0, 76.0) };
        Some((actor, BoundingBox::around([x, actor.lane], width, height)))
    })
}

/// From 1 by day to almost nothing at night.
pub fn daylight(time: f32) -> f32 {
    1.0 - 0.97 * ((time - 9.0) / 4.0).clamp(0.0, 1.0)
}

impl Actor {
    /// The surface at a point of its box, given from -1 to 1 on both axes.
    pub fn surface(&self, x: f32, y: f32, time: f32) -> Option<Surface> {
        let (x, stride) = (x.abs(), 0.15 * (time * 7.0).sin().abs());
        let (inside, celsius) = match (self.label, y) {
            ("car", ..-0.3) => (x < 0.7 + 0.2 * (y + 1.0), 31.0),
            ("car", ..0.7) => (true, 33.0),
            ("car", _) => ((x - 0.6).abs() < 0.2, 34.0),
            (_, ..-0.62) => (x * x + (2.7 * (y + 0.8)).powi(2) < 0.36, 35.5),
            (_, ..0.2) => (true, 32.0),
            _ => (x < 0.8 + stride && x > stride * y, 31.0),
        };
        inside.then_some((self.colour, celsius))
    }
}

pub fn backdrop(x: f32, y: f32) -> Surface {
    /// Left, right, roof and wall.
    const HOUSES: [(f32, f32, f32, Surface); 4] = [
        (20.0, 150.0, 70.0, ([205, 170, 140], 14.0)),
        (175.0, 290.0, 30.0, ([170, 175, 185], 12.0)),
        (330.0, 470.0, 90.0, ([215, 205, 170], 15.0)),
        (500.0, 625.0, 50.0, ([190, 150, 140], 13.0)),
    ];
    let house = HOUSES.iter().find(|(left, right, roof, _)| (*left..*right).contains(&x) && y >= *roof);
    match (y, house) {
        (..200.0, Some(&(left, right, roof, wall))) => {
            let (across, down) = ((x - left) / (right - left) * 4.0, (y - roof) / (26.0 + roof / 8.0));
            if (0.25..0.75).contains(&across.fract()) && (0.35..0.85).contains(&down.fract()) {
                ([120, 145, 175], 17.0)
            } else {
                wall
            }
        }
        (..200.0, None) => ([(150.0 + y / 4.0) as u8, (190.0 + y / 6.0) as u8, 240], 4.0 + y / 50.0),
        (..295.0 | 385.0.., _) if (x + 0.4 * y).rem_euclid(83.0) < 3.0 => ([160, 155, 150], 11.0),
        (..295.0 | 385.0.., _) => ([195, 190, 180], 13.0),
        (368.0..373.0, _) if x.rem_euclid(70.0) < 40.0 => ([240, 240, 230], 12.0),
        _ => ([140, 140, 145], 15.5),
    }
}
