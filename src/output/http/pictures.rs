//! Frames as JPEG. They are drawn off the runtime's thread, one at a time, and for at most half of the time, however
//! many clients ask.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use serde_json::json;
use tokio::sync::Mutex;

use super::Site;
use crate::domain::Camera;
use crate::output::{LatestFrames, Preview};
use crate::sync::lock;

const VIEW_SIDE: u32 = 960;
const SNAPSHOT_SIDE: u32 = 1920;
const QUALITY: u8 = 80;
/// Clients that ask within this time get the same picture.
const FRESH: Duration = Duration::from_millis(100);
const WAIT_FOR_FRAME: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Easel {
    /// The last view, and the last snapshot of each camera.
    drawn: [Option<(Instant, Bytes)>; 3],
    rest_until: Option<Instant>,
}

#[derive(Default)]
pub struct Studio(Arc<Mutex<Easel>>);

impl Studio {
    /// `None` if no frame that is `wanted` comes in time.
    async fn draw(
        &self,
        slot: usize,
        latest: &LatestFrames,
        wanted: impl Fn(&Preview) -> bool,
        draw: impl FnOnce(Preview) -> Vec<u8> + Send + 'static,
    ) -> Option<Bytes> {
        let asked = Instant::now();
        loop {
            let mut easel = self.0.clone().lock_owned().await;
            if let Some((_, bytes)) = easel.drawn[slot].as_ref().filter(|(at, _)| *at + FRESH > asked) {
                return Some(bytes.clone());
            }
            if let Some(until) = easel.rest_until {
                tokio::time::sleep_until(until.into()).await;
            }
            if let Some(preview) = latest.latest().filter(&wanted) {
                // The lock goes with the work, so a client that hangs up cannot start a second drawing beside it.
                let work = move || {
                    let (began, bytes) = (Instant::now(), Bytes::from(draw(preview)));
                    easel.rest_until = Some(Instant::now() + began.elapsed());
                    easel.drawn[slot] = Some((Instant::now(), bytes.clone()));
                    bytes
                };
                return tokio::task::spawn_blocking(work).await.ok();
            }
            drop(easel);
            if asked.elapsed() > WAIT_FOR_FRAME {
                return None;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

fn jpeg(picture: &RgbImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    // It is written to memory, and its size is within JPEG's limits.
    let _ = JpegEncoder::new_with_quality(&mut bytes, QUALITY).encode_image(picture);
    bytes
}

pub async fn snapshot(site: &Site, camera: Camera) -> Option<Bytes> {
    let draw = move |preview: Preview| {
        preview.set[camera]
            .as_ref()
            .map(|slot| jpeg(&crate::imaging::render(&slot.frame, SNAPSHOT_SIDE)))
            .unwrap_or_default()
    };
    site.studio.draw(1 + camera as usize, &site.dispatcher.latest, |preview| preview.set[camera].is_some(), draw).await
}

/// One line of JSON and then the pictures that it lists, so that the page draws each box on the frame it came from.
pub async fn view(site: &Site) -> Option<Bytes> {
    let mut about = {
        let config = lock(&site.config);
        json!({ "zones": config.zones, "lines": config.lines, "masks": config.masks })
    };
    let draw = move |preview: Preview| {
        let (mut listed, mut pictures) = (Vec::new(), Vec::new());
        for (camera, slot) in preview.set.present() {
            let picture = jpeg(&crate::imaging::render(&slot.frame, VIEW_SIDE));
            listed.push(json!({ "camera": camera, "size": slot.frame.size(), "bytes": picture.len() }));
            pictures.extend(picture);
        }
        about["pictures"] = listed.into();
        about["message"] = json!(preview.message);
        about["from_infrared"] = json!(preview.from_infrared);
        about["to_infrared"] = json!(preview.from_infrared.inverse());
        [about.to_string().as_bytes(), b"\n", &pictures].concat()
    };
    site.studio.draw(0, &site.dispatcher.latest, |_| true, draw).await
}
