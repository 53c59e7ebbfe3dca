//! Frames as JPEG: the snapshots, and the live page's view.

use axum::body::Bytes;
use image::codecs::jpeg::JpegEncoder;
use serde_json::{Value, json};

use super::jpeg_cache::ImageKind;
use super::latest::Preview;
use super::state::AppState;
use crate::domain::{Camera, Frame};
use crate::sync::lock;

/// The longest side of an image in the live view, in pixels.
const VIEW_SIDE: u32 = 960;
/// The longest side of a snapshot, in pixels.
const SNAPSHOT_SIDE: u32 = 1920;
const JPEG_QUALITY: u8 = 80;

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

fn regions(state: &AppState) -> Value {
    let config = lock(&state.config);
    json!({ "zones": config.zones, "lines": config.lines, "masks": config.masks })
}

fn encode_view(mut header: Value, preview: &Preview) -> Vec<u8> {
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
