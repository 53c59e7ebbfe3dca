//! Words of the rig file that the stages act on.

use super::word_enum;

word_enum! {
    /// How the two cameras are combined.
    #[schemars(rename = "Strategy")]
    FusionMode {
        /// Each camera is detected by itself, and the boxes are merged.
        Late = "late",
        /// One network takes both pictures.
        Model = "model",
        /// One ordinary network takes a mix of both pictures.
        Blend = "blend",
    }
}

word_enum! {
    /// How a thermal picture is shown to a network.
    Polarity {
        /// Stretched, with hot things dark. A model trained on colour pictures finds far more this way.
        HotDark = "hot_dark",
        /// As thermal data sets have it: 16-bit frames stretched, 8-bit frames as they come.
        HotBright = "hot_bright",
    }
}

word_enum! {
    /// How pixels reach the GPU.
    GpuMemory {
        /// Mapped on an integrated GPU, copied on a discrete one.
        Auto = "auto",
        /// Read where they lie, which saves a copy where the CPU and the GPU share their memory.
        Mapped = "mapped",
        /// Copied from pinned to device memory.
        Copied = "copied",
    }
}
