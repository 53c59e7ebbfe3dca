//! What a look can find, and how that is put to the operator.

use serde::{Deserialize, Serialize};

use crate::domain::{Camera, Symptom};

/// What has been done to a camera.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tampering {
    Covered,
    Blurred,
    Turned,
}

/// The result of one look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The camera shows its view.
    Clear,
    /// Something innocent hides the view, such as night, smoke or a crowd. That neither raises nor ends anything.
    Hidden,
    Suspect(Tampering),
}

impl Tampering {
    pub fn symptom(self, camera: Camera) -> Symptom {
        let camera = camera.name();
        let cause = match self {
            Self::Covered => "covered: most of its picture shows nothing",
            Self::Blurred => "blurred: its picture has lost its detail",
            Self::Turned => "turned: it no longer shows the view that it had",
        };
        let fix = match self {
            Self::Covered => "uncover or clean the lens, and check that the scene has light and is not blocked",
            Self::Blurred => "clean the lens and check its focus",
            Self::Turned => {
                "turn it back, or accept the new view with `systemctl reload pitviper` and check the zones and the \
                 calibration. On a vehicle, set `tamper: {moving: true}`"
            }
        };
        Symptom::new(format!("tamper_{camera}"), format!("{camera} camera {cause}"), fix)
    }
}
