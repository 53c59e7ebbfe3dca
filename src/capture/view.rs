//! One camera's view of a stream: its conditioner, and what the video's header says about which way is up.

use super::conditioner::{Conditioned, Conditioner};
use super::crop::stored_edges;
use crate::config::CameraConfig;
use crate::domain::{Camera, Image, Orientation, Timestamp};
use crate::error::Result;

/// Turns the images of one opening of a stream into one camera's frames.
pub struct View {
    pub camera: Camera,
    pub config: CameraConfig,
    conditioner: Conditioner,
    /// What the conditioner was made with: `config`, with its `crop` in the pixels of the stored picture.
    stored_config: CameraConfig,
    /// The header's orientation at the last image.
    header: Orientation,
}

impl View {
    pub fn new(camera: Camera, config: &CameraConfig) -> Self {
        Self {
            camera,
            config: config.clone(),
            conditioner: Conditioner::new(camera, config),
            stored_config: config.clone(),
            header: Orientation::default(),
        }
    }

    /// `header` turns the image upright, unless the rig file has a `rotate` or a `flip`, which replace it.
    pub fn condition(&mut self, image: Image, header: Orientation, now: Timestamp) -> Result<Conditioned> {
        if self.config.orientation() != Orientation::default() {
            self.note_replaced_header(header);
            return self.conditioner.condition(image, now);
        }
        let crop = self.config.crop.map(|edges| stored_edges(edges, header, image.size())).transpose()?;
        if crop != self.stored_config.crop {
            self.stored_config.crop = crop;
            self.conditioner = Conditioner::new(self.camera, &self.stored_config);
        }
        let mut conditioned = self.conditioner.condition(image, now)?;
        if let Conditioned::Frame(frame) = &mut conditioned {
            frame.orientation = header;
        }
        Ok(conditioned)
    }

    /// The part of an image that this camera's frames show, even if the conditioner leaves the image out.
    pub fn picture(&self, image: Image, now: Timestamp) -> Result<Option<Image>> {
        match Conditioner::for_stills(self.camera, &self.stored_config).condition(image, now)? {
            Conditioned::Frame(frame) => Ok(Some(frame.image)),
            _ => Ok(None),
        }
    }

    fn note_replaced_header(&mut self, header: Orientation) {
        if header != self.header && header != Orientation::default() {
            log::info!(
                "the {} camera's `rotate` and `flip` replace the orientation in its video's header. Remove them to \
                 follow the header",
                self.camera
            );
        }
        self.header = header;
    }
}
