//! How the cameras' pictures are shown to networks.

use crate::choice::choice;

choice! {
    /// How the two cameras are combined.
    Strategy {
        /// Each camera is detected by itself, and the boxes are merged.
        Late = "late",
        /// One network takes both pictures.
        Model = "model",
        /// One ordinary network takes a mix of both pictures.
        Blend = "blend",
    }
}

choice! {
    /// How a thermal picture is shown to a network.
    Polarity {
        /// Stretched, with hot things dark. A model trained on colour pictures finds far more this way.
        HotDark = "hot_dark",
        /// As thermal data sets have it: 16-bit frames stretched, 8-bit frames as they come.
        HotBright = "hot_bright",
    }
}
