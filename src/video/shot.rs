//! One message's frames, and what is to be drawn on them.

use crate::domain::{Alarmed, BestView, BoundingBox, FrameSet, Homography, Message, Timestamp};

/// One box, in the pixels of the message's boxes.
#[derive(Clone)]
pub struct Mark {
    pub bounds: BoundingBox,
    pub label: String,
    pub has_alarm: bool,
}

/// Everything that a picture is painted from. Without frames, the picture says that there are none.
#[derive(Clone)]
pub struct Shot {
    pub set: FrameSet,
    pub time: Timestamp,
    /// From infrared pixels to those of the marks.
    pub from_infrared: Homography,
    /// Those with an alarm are last, and so on top.
    pub marks: Vec<Mark>,
    /// Written along the lower edge.
    pub caption: String,
}

impl Shot {
    /// `message` is absent while no model serves.
    pub fn new(set: FrameSet, from_infrared: Homography, message: Option<&Message>, alarmed: &Alarmed) -> Self {
        let time = set.captured();
        let Some(message) = message else {
            return Self { set, time, from_infrared, marks: Vec::new(), caption: "NOT DETECTING".into() };
        };
        let mut marks = Vec::new();
        for object in &message.detections {
            let has_alarm = object.track.is_some_and(|track| alarmed.tracks.contains(&track));
            // An alarm names its track, by which it is told from others in the same picture.
            let label = match object.track.filter(|_| has_alarm) {
                Some(track) => format!("{} #{track}", object.label),
                None => format!("{} {:.2}", object.label, object.score),
            };
            marks.push(Mark { bounds: object.bounds, label, has_alarm });
        }
        for spot in &alarmed.spots {
            marks.push(Mark { bounds: spot.bounds, label: format!("{:.1} °C", spot.celsius), has_alarm: true });
        }
        marks.sort_by_key(|mark| mark.has_alarm);
        // A still has no time of its own, and is looked for by its name.
        let still = set.present().next().filter(|_| set.is_still()).and_then(|(_, slot)| slot.frame.file.as_deref());
        let caption = format!("{}  {}", still.unwrap_or(&message.time), message.rig);
        Self { set, time, from_infrared, marks, caption }
    }

    /// For a moment at which no camera gives frames.
    pub fn without_frames(time: Timestamp) -> Self {
        let caption = humantime::format_rfc3339_seconds(time.wall()).to_string();
        Self { set: FrameSet::default(), time, from_infrared: Homography::IDENTITY, marks: Vec::new(), caption }
    }

    /// Leaves the colour and the label only to these alarms, so that a picture shows whose it is.
    pub fn single_out(&mut self, views: &[BestView]) {
        for mark in self.marks.iter_mut().filter(|mark| views.iter().all(|view| view.bounds != mark.bounds)) {
            mark.has_alarm = false;
            mark.label.clear();
        }
        self.marks.sort_by_key(|mark| mark.has_alarm);
    }

    /// The same in memory of its own, which lets go of the cameras' buffers.
    pub fn copied(mut self) -> Self {
        self.set = self.set.copied();
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Frame, Image, PixelFormat, Size};

    #[test]
    fn a_still_is_captioned_with_its_name_and_a_frame_of_a_sequence_with_the_time() {
        let message = serde_json::json!({
            "schema": 1, "rig": "gate", "run_id": "run", "seq": 1, "time": "noon",
            "model": {"id": "", "precision": "fp32", "check": "reference"},
            "mode": "fused", "alignment": "assumed", "space": "visible", "width": 2, "height": 2, "skew_ms": 0,
            "frames": {}, "detections": [],
            "latency_ms": {
                "capture": 0, "pairing": 0, "preprocess": 0, "inference": 0, "postprocess": 0, "fusion": 0, "total": 0,
            },
        });
        let message: Message = serde_json::from_value(message).unwrap();
        for (still, caption) in [(true, "yard.png  gate"), (false, "noon  gate")] {
            let image = Image::packed(PixelFormat::Gray8, Size::new(2, 2), vec![0; 4]).unwrap();
            let frame = Frame { still, file: Some("yard.png".into()), ..Frame::new(image) };
            let set = FrameSet::fresh(Some(frame), None);
            assert_eq!(Shot::new(set, Homography::IDENTITY, Some(&message), &Alarmed::default()).caption, caption);
        }
    }
}
