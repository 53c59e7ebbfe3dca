//! Applies a camera's `crop`.

use crate::domain::{Image, Orientation, Size};
use crate::error::{Result, bad_input};

/// The part of `image` that `crop` names, or all of it.
pub fn crop_image(image: Image, crop: Option<[u32; 4]>) -> Result<Image> {
    let Some(edges) = crop else { return Ok(image) };
    check_inside(edges, image.size())?;
    image.cropped(edges)
}

/// From edges in the picture as a player shows it to edges in the picture as it is stored.
pub fn stored_edges(edges: [u32; 4], orientation: Orientation, stored: Size) -> Result<[u32; 4]> {
    check_inside(edges, orientation.upright_size(stored))?;
    let [left, top, right, bottom] = edges.map(|edge| edge as f32);
    let to_stored = orientation.to_sensor(stored);
    let [x1, y1] = to_stored.point([left, top]);
    let [x2, y2] = to_stored.point([right, bottom]);
    Ok([x1.min(x2), y1.min(y2), x1.max(x2), y1.max(y2)].map(|edge| edge.round() as u32))
}

fn check_inside(edges: [u32; 4], size: Size) -> Result<()> {
    let [_, _, right, bottom] = edges;
    if right > size.width || bottom > size.height {
        return Err(bad_input!(
            "`crop: {edges:?}` reaches outside the picture, which is {size}; write left, top, right and bottom edges \
             that lie inside it"
        ));
    }
    Ok(())
}
