//! Where a supervised camera sends its frames and its changes of state.

use crate::domain::{Camera, CameraState, Frame};
use crate::error::Error;

/// The receiver of a supervised camera's output. It is called from the camera's reader and supervisor threads.
pub trait Sink: Send + Sync {
    fn frame(&self, camera: Camera, frame: Frame);

    /// On any state but streaming and shutter, the camera's frames must be dropped: they hold the device's buffers.
    fn state(&self, camera: Camera, state: CameraState, detail: &str);

    /// The supervisor has given up, and will not open the camera again.
    fn fatal(&self, error: Error);

    /// Only a new process can bring the camera back. The supervisor goes on, and asks again for as long as that holds.
    fn ask_for_restart(&self, cause: Error);
}
