//! Frames as JPEG: the snapshots, and the live page's view.

use axum::body::Bytes;
use image::codecs::jpeg::JpegEncoder;
use serde::Serialize;
use serde_json::json;

use super::jpeg_cache::ImageKind;
use super::latest::Preview;
use super::state::AppState;
use crate::config::{Line, Mask, Zone};
use crate::domain::{Camera, Frame, Homography};
use crate::sync::lock;

/// The longest side of an image in the live view, in pixels.
const VIEW_SIDE: u32 = 960;
/// The longest side of a snapshot, in pixels.
const SNAPSHOT_SIDE: u32 = 1920;
const JPEG_QUALITY: u8 = 80;

/// What the page draws over the pictures.
#[derive(Default, Serialize)]
struct Regions {
    zones: Vec<Zone>,
    lines: Vec<Line>,
    masks: Vec<Mask>,
}

impl Regions {
    /// Where they act, in the pixels of the message's boxes. Those that cannot be placed do not act.
    fn placed(mut self, from_scene: Option<Homography>) -> Self {
        let Some(from_scene) = from_scene else { return Self::default() };
        let of_zones = self.zones.iter_mut().flat_map(|zone| &mut zone.polygon);
        let of_lines = self.lines.iter_mut().flat_map(|line| [&mut line.from, &mut line.to]);
        let of_masks = self.masks.iter_mut().flat_map(|mask| &mut mask.polygon);
        for point in of_zones.chain(of_lines).chain(of_masks) {
            *point = from_scene.point(*point);
        }
        self
    }
}

/// One camera's latest frame. `None` if none comes in time.
pub async fn snapshot(state: &AppState, camera: Camera) -> Option<Bytes> {
    let encode = move |preview: Preview| match &preview.frames.set[camera] {
        Some(slot) => jpeg(&slot.frame, SNAPSHOT_SIDE),
        None => Vec::new(),
    };
    state.jpegs.get_or_encode(ImageKind::Snapshot(camera), &state.latest, encode).await
}

/// One line of JSON and then the images that it lists, so that the page draws each box on the frame it came from.
pub async fn view(state: &AppState) -> Option<Bytes> {
    let regions = regions(state);
    let encode = move |preview: Preview| encode_view(regions, &preview);
    state.jpegs.get_or_encode(ImageKind::View, &state.latest, encode).await
}

fn regions(state: &AppState) -> Regions {
    let config = lock(&state.config);
    Regions { zones: config.zones.clone(), lines: config.lines.clone(), masks: config.masks.clone() }
}

fn encode_view(regions: Regions, preview: &Preview) -> Vec<u8> {
    let mut scene = json!(regions);
    scene["size"] = json!(preview.frames.scene_size);
    let mut header = json!(regions.placed(preview.frames.scene_to_space()));
    header["scene"] = json!(preview.frames.scene_size.map(|_| scene));
    header["space_size"] = json!(preview.frames.space_size);
    header["alarmed"] = json!(preview.frames.alarmed.tracks);
    let mut listed = Vec::new();
    let mut images = Vec::new();
    for (camera, slot) in preview.frames.set.present() {
        let image = jpeg(&slot.frame, VIEW_SIDE);
        listed.push(json!({ "camera": camera, "size": slot.frame.size(), "bytes": image.len() }));
        images.extend(image);
    }
    header["pictures"] = listed.into();
    header["message"] = json!(preview.message);
    header["from_infrared"] = json!(preview.frames.from_infrared);
    header["to_infrared"] = json!(preview.frames.from_infrared.inverse());
    [header.to_string().as_bytes(), b"\n", &images].concat()
}

fn jpeg(frame: &Frame, longest_side: u32) -> Vec<u8> {
    let image = crate::imaging::render(frame, longest_side);
    let mut bytes = Vec::new();
    // This cannot fail: it is written to memory, and its size is within JPEG's limits.
    let _ = JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&image);
    bytes
}
