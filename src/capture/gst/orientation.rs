//! Follows the `image-orientation` tag, in which a demuxer passes on the rotation or mirror in a video's header.

use std::sync::{Arc, Mutex};

use gstreamer::{self as gst, glib, prelude::*};

use crate::domain::Orientation;
use crate::sync::lock;

/// The properties with which `videoflip`, `nvvidconv` and their kind are told to turn a picture. Zero leaves it be.
const TURNING_PROPERTIES: [&str; 2] = ["video-direction", "flip-method"];

/// The orientation that last reached a pipeline's sink. Its lock is held only to copy the value.
#[derive(Default)]
pub struct OrientationTag {
    latest: Arc<Mutex<Orientation>>,
}

impl OrientationTag {
    /// A pipeline that turns the picture itself may still pass the tag on, which is then ignored.
    pub fn follow(pipeline: &gst::Pipeline, sink: &gst::Element) -> Self {
        let tag = Self::default();
        let mut elements = pipeline.iterate_recurse().into_iter().flatten();
        if elements.any(|element| turns_pictures(&element)) {
            return tag;
        }
        let Some(pad) = sink.static_pad("sink") else { return tag };
        let latest = tag.latest.clone();
        pad.add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
            if let Some(orientation) = info.event().and_then(orientation_in) {
                *lock(&latest) = orientation;
            }
            gst::PadProbeReturn::Ok
        });
        tag
    }

    pub fn latest(&self) -> Orientation {
        *lock(&self.latest)
    }
}

fn turns_pictures(element: &gst::Element) -> bool {
    TURNING_PROPERTIES.into_iter().filter(|name| element.find_property(name).is_some()).any(|name| {
        let value = element.property_value(name);
        glib::EnumValue::from_value(&value).is_some_and(|(_, method)| method.value() != 0)
    })
}

fn orientation_in(event: &gst::Event) -> Option<Orientation> {
    let gst::EventView::Tag(tags) = event.view() else { return None };
    parse_orientation(tags.tag().get::<gst::tags::ImageOrientation>()?.get())
}

/// The tag mirrors first and then turns clockwise, which is to turn the other way first and then mirror.
fn parse_orientation(tag: &str) -> Option<Orientation> {
    let mirrored = tag.starts_with("flip-");
    let quarter_turns = match tag {
        "rotate-0" | "flip-rotate-0" => 0,
        "rotate-90" | "flip-rotate-270" => 1,
        "rotate-180" | "flip-rotate-180" => 2,
        "rotate-270" | "flip-rotate-90" => 3,
        _ => return None,
    };
    Some(Orientation { quarter_turns, mirrored })
}
