//! Scales a whole frame to 8-bit RGB, several times faster than `sample`, because video does so all day.
//!
//! It works in whole numbers, takes the nearest chroma, and can turn and mirror but not warp.

use image::RgbImage;

use crate::domain::{Image, PixelFormat, Size};
use crate::netspec::{Conversion, SampledImage};

/// Weights are in parts of this.
const ONE: u32 = 1 << WEIGHT_BITS;
const WEIGHT_BITS: u32 = 7;

/// Where one of a pixel's stored values lies.
#[derive(Clone, Copy)]
struct Component {
    plane: usize,
    /// In bytes, from the start of a row to its first value, and from one value to the next.
    first: usize,
    step: usize,
    /// How many pixels share one value, across and down.
    shared_by: [usize; 2],
}

fn components(format: PixelFormat) -> [Component; 3] {
    let full = |first, step| Component { plane: 0, first, step, shared_by: [1, 1] };
    let paired = |first| Component { plane: 0, first, step: 4, shared_by: [2, 1] };
    let quartered = |plane, first, step| Component { plane, first, step, shared_by: [2, 2] };
    match format {
        PixelFormat::Gray8 => [full(0, 1); 3],
        PixelFormat::Gray16 => [full(0, 2); 3],
        PixelFormat::Rgb => [full(0, 3), full(1, 3), full(2, 3)],
        PixelFormat::Bgrx => [full(2, 4), full(1, 4), full(0, 4)],
        PixelFormat::Yuyv => [full(0, 2), paired(1), paired(3)],
        PixelFormat::Uyvy => [full(1, 2), paired(0), paired(2)],
        PixelFormat::Nv12 => [full(0, 1), quartered(1, 0, 2), quartered(1, 1, 2)],
        PixelFormat::I420 => [full(0, 1), quartered(1, 0, 1), quartered(2, 0, 1)],
    }
}

/// The two stored values that a position lies between along one axis, as parts of their addresses.
#[derive(Clone, Copy)]
struct Between {
    before: usize,
    after: usize,
    /// Of `after`.
    weight: u32,
}

/// The picture's columns or its rows that the frame reaches, and where each lies in the frame.
struct Axis {
    first: usize,
    /// 0 if it runs along the sensor's rows, and 1 if down its columns.
    sensor_axis: usize,
    positions: Vec<f32>,
}

impl Axis {
    /// `axis` is 0 for the columns and 1 for the rows.
    fn new(source: &SampledImage, axis: usize, length: u32) -> Self {
        let sensor_axis = usize::from(source.to_sensor[0][axis] == 0.0);
        let terms = source.to_sensor[sensor_axis];
        let extent = 0.0..<[u32; 2]>::from(source.image.size())[sensor_axis] as f32;
        let all = (0..length).map(|index| terms[axis] * (index as f32 + 0.5) + terms[2]);
        let first = all.clone().position(|position| extent.contains(&position)).unwrap_or(0);
        Self { first, sensor_axis, positions: all.filter(|position| extent.contains(position)).collect() }
    }

    fn addresses(&self, image: &Image, component: Component) -> Vec<Between> {
        let plane = image.planes()[component.plane];
        let start = [component.first, plane.offset][self.sensor_axis];
        let step = [component.step, plane.stride][self.sensor_axis];
        let last = <[u32; 2]>::from(image.size())[self.sensor_axis] as usize - 1;
        let address = |pixel: usize| start + pixel.min(last) / component.shared_by[self.sensor_axis] * step;
        let between = |position: &f32| {
            let position = (position - 0.5).max(0.0);
            let weight = (position.fract() * ONE as f32) as u32;
            Between { before: address(position as usize), after: address(position as usize + 1), weight }
        };
        self.positions.iter().map(between).collect()
    }
}

/// A picture of `size`, which is black where the image does not reach.
pub fn scale(source: &SampledImage, size: Size) -> RgbImage {
    let image = &source.image;
    let format = image.format();
    let columns = Axis::new(source, 0, size.width);
    let rows = Axis::new(source, 1, size.height);
    let is_rgb = matches!(format, PixelFormat::Rgb | PixelFormat::Bgrx);
    let count = if source.conversion.is_grey() && !is_rgb { 1 } else { 3 };
    let tables =
        components(format).map(|component| (columns.addresses(image, component), rows.addresses(image, component)));
    let matrix = matrix(source.conversion, is_rgb);
    let bytes = image.bytes();

    let mut picture = RgbImage::new(size.width, size.height);
    let mut stored = [(); 3].map(|()| vec![0.0; columns.positions.len()]);
    let mut colours = [(); 3].map(|()| vec![0; columns.positions.len()]);
    let picture_rows = picture.chunks_exact_mut(3 * size.width as usize).skip(rows.first);
    for (y, row) in picture_rows.take(rows.positions.len()).enumerate() {
        for (index, (across, down)) in tables.iter().enumerate().take(count) {
            let values = &mut stored[index];
            if format == PixelFormat::Gray16 {
                interpolate(across, down[y], values, |at| u16::from_le_bytes([bytes[at], bytes[at + 1]]).into());
            } else if index == 0 || is_rgb {
                interpolate(across, down[y], values, |at| bytes[at].into());
            } else {
                let chroma = &bytes[down[y].before..];
                values.iter_mut().zip(across).for_each(|(value, column)| *value = chroma[column.before].into());
            }
        }
        for (levels, terms) in colours.iter_mut().zip(matrix) {
            convert(&stored, terms, levels);
        }
        let [reds, greens, blues] = &colours;
        let pixels = row.as_chunks_mut::<3>().0.iter_mut().skip(columns.first);
        for (pixel, ((&red, &green), &blue)) in pixels.zip(reds.iter().zip(greens).zip(blues)) {
            *pixel = [red, green, blue];
        }
    }
    picture
}

#[inline]
fn interpolate(across: &[Between], down: Between, values: &mut [f32], fetch: impl Fn(usize) -> u32) {
    for (value, column) in values.iter_mut().zip(across) {
        let along =
            |row: usize| fetch(row + column.before) * (ONE - column.weight) + fetch(row + column.after) * column.weight;
        let sum = along(down.before) * (ONE - down.weight) + along(down.after) * down.weight;
        *value = ((sum + ONE * ONE / 2) >> (2 * WEIGHT_BITS)) as i32 as f32;
    }
}

/// For red, green and blue: the factors of the three stored values, and a constant.
fn matrix(conversion: Conversion, is_rgb: bool) -> [[f32; 4]; 3] {
    match conversion {
        Conversion::None => [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]],
        Conversion::Grey { gain, bias } if is_rgb => [[0.299 * gain, 0.587 * gain, 0.114 * gain, bias]; 3],
        Conversion::Grey { gain, bias } => [[gain, 0.0, 0.0, bias]; 3],
        Conversion::Yuv { luma_floor, luma_gain, red_v, green_u, green_v, blue_u } => {
            let terms = |u: f32, v: f32| [luma_gain, u, v, -luma_floor * luma_gain - 128.0 * (u + v)];
            [terms(0.0, red_v), terms(green_u, green_v), terms(blue_u, 0.0)]
        }
    }
}

fn convert([first, second, third]: &[Vec<f32>; 3], terms: [f32; 4], levels: &mut [u8]) {
    // Adding this leaves the rounded level in the lowest bits, which vectorises where a cast does not.
    const TO_LOW_BITS: f32 = 8_388_608.0;
    for (level, ((first, second), third)) in levels.iter_mut().zip(first.iter().zip(second).zip(third)) {
        let value = terms[0] * first + terms[1] * second + terms[2] * third + terms[3];
        *level = (value.clamp(0.0, 255.0) + TO_LOW_BITS).to_bits() as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Frame, Orientation, Window};
    use crate::imaging::{render_at, render_fitted};

    #[test]
    fn it_agrees_with_the_sampler_in_every_format_and_orientation() {
        let sensor = Size::new(31, 19);
        for format in PixelFormat::ALL {
            // Each row is a gentle slope, so that the nearest chroma is nearly the interpolated one.
            let offset = move |x: usize| match format {
                PixelFormat::I420 => 0,
                PixelFormat::Rgb => 30 * (x % 3),
                PixelFormat::Nv12 => 30 * (x % 2),
                _ => 30 * (x % 4),
            };
            let row = |(length, y): (usize, usize)| (0..length).map(move |x| (40 + offset(x) + x / 2 + y) as u8);
            let rows = format.extents(sensor).flat_map(|(length, count)| (0..count).map(move |y| (length, y)));
            let image = Image::packed(format, sensor, rows.flat_map(row).collect::<Vec<u8>>()).unwrap();
            for case in 0..16 {
                let orientation = Orientation { quarter_turns: case % 4, mirrored: case & 4 != 0 };
                let mut frame = Frame { orientation, ..Frame::new(image.clone()) };
                if case >= 8 && format != PixelFormat::Gray16 {
                    frame.window = Some(Window { low: 20.0, high: 220.0 });
                }
                let size = Size::new(2 * frame.size().width, 2 * frame.size().height);
                let (quick, _) = render_fitted(&frame, None, size);
                let exact = render_at(&frame, size, 3);
                let worst = quick.iter().zip(&exact).map(|(quick, exact)| quick.abs_diff(*exact)).max().unwrap();
                assert!(worst <= 8, "{format:?}, case {case}: {worst}");
            }
        }
    }

    #[test]
    fn a_frame_of_another_shape_gets_black_bars() {
        let frame = Frame::new(Image::packed(PixelFormat::Gray8, Size::new(2, 2), [200; 4]).unwrap());
        let (picture, to_picture) = render_fitted(&frame, None, Size::new(8, 4));
        assert_eq!((0..8).map(|x| picture.get_pixel(x, 3)[0]).collect::<Vec<_>>(), [0, 0, 200, 200, 200, 200, 0, 0]);
        assert_eq!(to_picture.point([0.0, 2.0]), [2.0, 4.0]);
    }
}
