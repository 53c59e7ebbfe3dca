//! Draws labelled boxes on a picture, for people.

use std::convert::Infallible;

use embedded_graphics::mono_font::iso_8859_1::FONT_7X13_BOLD;
use embedded_graphics::mono_font::{MonoTextStyle, MonoTextStyleBuilder};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Alignment, Baseline, Text};
use image::RgbImage;

use crate::domain::BoundingBox;

const LINE_WIDTH: u32 = 2;
/// Bright, so that black text can be read on each.
const COLOURS: [Rgb888; 6] = [
    Rgb888::new(0, 255, 120),
    Rgb888::new(255, 220, 0),
    Rgb888::new(0, 210, 255),
    Rgb888::new(255, 130, 200),
    Rgb888::new(255, 160, 60),
    Rgb888::new(200, 180, 255),
];
/// In video the colour tells what has an alarm from what has none.
pub const ALARM_COLOUR: Rgb888 = Rgb888::new(255, 70, 70);
pub const PLAIN_COLOUR: Rgb888 = COLOURS[0];

/// Draws a box, in the picture's pixels and in its class's colour, with `label` at its top.
pub fn draw_box(picture: &mut RgbImage, bounds: &BoundingBox, class: u32, label: &str) {
    draw_box_in(picture, bounds, COLOURS[class as usize % COLOURS.len()], label);
}

/// As [`draw_box`], in a given colour.
pub fn draw_box_in(picture: &mut RgbImage, bounds: &BoundingBox, colour: Rgb888, label: &str) {
    let [left, top, right, bottom] = bounds.edges().map(|edge| edge.round() as i32);
    let outline = Rectangle::with_corners(Point::new(left, top), Point::new(right, bottom));
    let style = MonoTextStyleBuilder::new().font(&FONT_7X13_BOLD).text_color(Rgb888::BLACK).background_color(colour);
    let text_top = (top - FONT_7X13_BOLD.character_size.height as i32).max(0);
    let text_width = label.chars().count() as i32 * FONT_7X13_BOLD.character_size.width as i32;
    let text_left = left.min(picture.width() as i32 - text_width).max(0);
    let mut canvas = Canvas(picture);
    let Ok(()) = outline.into_styled(PrimitiveStyle::with_stroke(colour, LINE_WIDTH)).draw(&mut canvas);
    let Ok(_) =
        Text::with_baseline(label, Point::new(text_left, text_top), style.build(), Baseline::Top).draw(&mut canvas);
}

/// Writes a line in the lower left corner.
pub fn draw_caption(picture: &mut RgbImage, text: &str) {
    let corner = Point::new(0, picture.height() as i32 - 1);
    let Ok(_) = Text::with_baseline(text, corner, white_on_black(), Baseline::Bottom).draw(&mut Canvas(picture));
}

/// Writes a line in the middle.
pub fn draw_notice(picture: &mut RgbImage, text: &str) {
    let middle = Point::new(picture.width() as i32 / 2, picture.height() as i32 / 2);
    let Ok(_) = Text::with_alignment(text, middle, white_on_black(), Alignment::Center).draw(&mut Canvas(picture));
}

fn white_on_black() -> MonoTextStyle<'static, Rgb888> {
    MonoTextStyleBuilder::new().font(&FONT_7X13_BOLD).text_color(Rgb888::WHITE).background_color(Rgb888::BLACK).build()
}

struct Canvas<'a>(&'a mut RgbImage);

impl OriginDimensions for Canvas<'_> {
    fn size(&self) -> Size {
        Size::new(self.0.width(), self.0.height())
    }
}

impl DrawTarget for Canvas<'_> {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(point, colour) in pixels {
            // A negative coordinate wraps to one beyond the picture.
            if let Some(pixel) = self.0.get_pixel_mut_checked(point.x as u32, point.y as u32) {
                *pixel = image::Rgb([colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_at_the_right_edge_is_whole() {
        let coloured_above_the_box = |left: f32| {
            let mut picture = RgbImage::new(200, 100);
            let bounds = BoundingBox { left, top: 50.0, right: left + 10.0, bottom: 90.0 };
            draw_box(&mut picture, &bounds, 0, "person 0.91");
            picture.enumerate_pixels().filter(|(_, y, pixel)| *y < 48 && pixel.0 != [0; 3]).count()
        };
        assert!(coloured_above_the_box(20.0) > 0);
        assert_eq!(coloured_above_the_box(188.0), coloured_above_the_box(20.0));
    }
}
