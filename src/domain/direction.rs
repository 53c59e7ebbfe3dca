//! The two ways to cross a line.

use super::word_enum;

word_enum! {
    /// As seen by someone who stands at a line's first point and faces its second.
    Direction {
        LeftToRight = "left_to_right",
        RightToLeft = "right_to_left",
    }
}
