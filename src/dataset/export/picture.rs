//! One pair as a training picture. It is made by the code that feeds the networks, without the padding.

use std::io::Cursor;

use image::GrayImage;
use tiff::encoder::{Compression, DeflateLevel, TiffEncoder, colortype};

use crate::dataset::recording::png;
use crate::domain::{BoundingBox, DataType, FrameSet, Homography, Polarity, Size};
use crate::error::{Result, failure};
use crate::imaging::fill_tensor;
use crate::model::fit_to_frame;
use crate::netspec::{Content, Fit, InputLayout, NetworkInput, Position};
use crate::tailoring::usual_input;

/// The grey where the other camera does not see, as the YOLO families pad.
const PAD: u8 = 114;

/// Which network the pictures are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Pictures {
    /// Red, green, blue, and the infrared frame warped into register, with hot things bright.
    Pairs,
    /// The infrared frame alone, in its own view.
    Infrared(Polarity),
}

/// A picture's file, and where the visible frame's pixels lie in it.
pub struct TrainingPicture {
    pub bytes: Vec<u8>,
    pub size: Size,
    pub from_visible: Homography,
}

impl Pictures {
    pub fn extension(self) -> &'static str {
        if self == Self::Pairs { "tiff" } else { "png" }
    }

    /// As Ultralytics' loader is to give them. It repeats a grey picture three times.
    pub fn channels(self) -> u32 {
        if self == Self::Pairs { 4 } else { 3 }
    }

    /// `None` if the set lacks a frame. `model_size` is the size at which the model is exported.
    pub fn make(self, set: &FrameSet, to_infrared: &Homography, model_size: Size) -> Result<Option<TrainingPicture>> {
        let Some((visible, infrared)) = set.both() else { return Ok(None) };
        let visible = &visible.frame;
        let infrared = &infrared.frame;
        let lead = if self == Self::Pairs { visible } else { infrared };
        let size = fit_to_frame(usual_input(model_size, lead.size()), lead.size(), 1);
        let to_picture = Homography::stretch(lead.size(), size);

        let Self::Infrared(polarity) = self else {
            let input = NetworkInput::new(visible, Position::First, size, Fit::Stretch, Polarity::HotBright);
            let input = input.with_second(infrared, to_infrared, Polarity::HotBright);
            let layout = InputLayout { content: Content::Stacked, pad: PAD.into(), ..InputLayout::plain(size, 4) };
            let bytes = paged_tiff(&levels(&layout, &input), size);
            let bytes = bytes.map_err(|error| failure!("cannot make a TIFF: {error}"))?;
            return Ok(Some(TrainingPicture { bytes, size, from_visible: to_picture }));
        };
        let input = NetworkInput::new(infrared, Position::First, size, Fit::Stretch, polarity);
        let grey = GrayImage::from_raw(size.width, size.height, levels(&InputLayout::plain(size, 1), &input));
        let from_visible = to_infrared.then(&to_picture);
        let grey = blank_outside(grey.unwrap_or_default(), &from_visible.bounds(&visible.size().bounds()));
        Ok(Some(TrainingPicture { bytes: png(&grey.into())?, size, from_visible }))
    }
}

fn levels(layout: &InputLayout, input: &NetworkInput) -> Vec<u8> {
    DataType::Uint8.encode(&fill_tensor(layout, &input.images))
}

/// A grey page for each channel, which Ultralytics stacks in that order. It would read an RGBA picture as BGRA.
fn paged_tiff(planes: &[u8], size: Size) -> tiff::TiffResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes)?.with_compression(Compression::Deflate(DeflateLevel::Fast));
    for plane in planes.chunks(size.area()) {
        encoder.write_image::<colortype::Gray8>(size.width, size.height, plane)?;
    }
    Ok(bytes.into_inner())
}

/// Nothing is labelled where the visible camera does not see, so a person there would be taught as background.
fn blank_outside(mut picture: GrayImage, labelled: &BoundingBox) -> GrayImage {
    for (x, y, pixel) in picture.enumerate_pixels_mut() {
        let centre = BoundingBox::around([x as f32 + 0.5, y as f32 + 0.5], 0.0, 0.0);
        if !labelled.contains(&centre) {
            pixel.0 = [PAD];
        }
    }
    picture
}
