//! Owned CUDA handles over cudarc's raw layer. Each is made from a [`Gpu`], which proves that the driver is loaded.

use std::time::Duration;

use cudarc::driver::sys::{self, CUdeviceptr};

use super::checked::{check, create};
use crate::error::Result;
use crate::gpu::device::Gpu;

/// Declares a type that owns a raw handle, and gives it to the driver's function `$destroy` on drop.
macro_rules! handle {
    ($(#[$meta:meta])* $name:ident($raw:ty), $destroy:ident) => {
        $(#[$meta])*
        pub struct $name {
            pub raw: $raw,
            gpu: &'static Gpu,
        }

        // SAFETY: CUDA handles belong to the context, not to a thread.
        unsafe impl Send for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                if self.gpu.bind().is_ok() {
                    // SAFETY: the handle is owned, and nothing uses it after this.
                    unsafe { sys::$destroy(self.raw) };
                }
            }
        }
    };
}

handle!(
    /// A queue of work that the GPU runs in order.
    Stream(sys::CUstream), cuStreamDestroy_v2
);
handle!(
    /// A point in a stream that can be waited for or timed.
    Event(sys::CUevent), cuEventDestroy_v2
);
handle!(
    /// Recorded work that is launched with one call.
    Graph(sys::CUgraphExec), cuGraphExecDestroy
);
handle!(
    /// Compiled kernels.
    Module(sys::CUmodule), cuModuleUnload
);
handle!(
    /// An allocation on the GPU.
    DeviceMemory(CUdeviceptr), cuMemFree_v2
);
handle!(
    /// An allocation of page-locked host memory.
    HostAllocation(*mut std::ffi::c_void), cuMemFreeHost
);

impl Stream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        gpu.bind()?;
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the call writes the handle on success.
        let raw = unsafe { create("creating a stream", |out| sys::cuStreamCreate(out, flags)) }?;
        Ok(Self { gpu, raw })
    }

    /// Waits until the GPU has run all the work on this stream.
    pub fn synchronise(&self) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the stream is alive.
        check("running the network", unsafe { sys::cuStreamSynchronize(self.raw) })
    }

    /// Records what `enqueue` puts on this stream as a graph, without running it.
    pub fn capture(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Graph> {
        const DOING: &str = "recording the CUDA graph";
        // Relaxed, because another thread may be loading the next engine meanwhile.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is alive; the capture is always ended; the template is destroyed after its only use.
        unsafe {
            check(DOING, sys::cuStreamBeginCapture_v2(self.raw, mode))?;
            let enqueued = enqueue();
            let template = create(DOING, |out| sys::cuStreamEndCapture(self.raw, out))?;
            let raw = enqueued.and_then(|()| create(DOING, |out| sys::cuGraphInstantiateWithFlags(out, template, 0)));
            sys::cuGraphDestroy(template);
            Ok(Graph { gpu: self.gpu, raw: raw? })
        }
    }

    /// # Safety
    /// Both ranges must stay valid, and the host's unchanged, until the stream has run the copy.
    pub unsafe fn upload(&self, to: CUdeviceptr, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        check("uploading", unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.raw) })
    }

    /// # Safety
    /// Both ranges must stay valid, and the host's untouched, until the stream has run the copy.
    pub unsafe fn download(&self, to: *mut u8, from: CUdeviceptr, bytes: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        check("downloading", unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.raw) })
    }
}

impl Event {
    /// An event that can be timed.
    pub fn timer(gpu: &'static Gpu) -> Result<Self> {
        Self::new(gpu, sys::CUevent_flags::CU_EVENT_DEFAULT as u32)
    }

    /// An event whose waiter sleeps. CUDA's default is to spin, which would take a core for the whole inference.
    pub fn signal(gpu: &'static Gpu) -> Result<Self> {
        use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        Self::new(gpu, CU_EVENT_BLOCKING_SYNC as u32 | CU_EVENT_DISABLE_TIMING as u32)
    }

    fn new(gpu: &'static Gpu, flags: u32) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: the call writes the handle on success.
        let raw = unsafe { create("creating an event", |out| sys::cuEventCreate(out, flags)) }?;
        Ok(Self { gpu, raw })
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        self.record_with_flags(stream, sys::CUevent_record_flags::CU_EVENT_RECORD_DEFAULT as u32)
    }

    /// Inside a capture an event can be timed only if it is recorded as external.
    pub fn record_in_graph(&self, stream: &Stream) -> Result<()> {
        self.record_with_flags(stream, sys::CUevent_record_flags::CU_EVENT_RECORD_EXTERNAL as u32)
    }

    fn record_with_flags(&self, stream: &Stream, flags: u32) -> Result<()> {
        // SAFETY: both handles are alive.
        check("recording an event", unsafe { sys::cuEventRecordWithFlags(self.raw, stream.raw, flags) })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        check("running the network", unsafe { sys::cuEventSynchronize(self.raw) })
    }

    /// The time between two events that can be timed, and that the GPU has both passed.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        // SAFETY: both events are alive, and the call writes the time on success.
        let ms = unsafe { create("timing a stage", |out| sys::cuEventElapsedTime(out, earlier.raw, self.raw)) }?;
        Ok(Duration::try_from_secs_f32(ms / 1000.0).unwrap_or_default())
    }
}

impl Graph {
    /// # Safety
    /// Everything that was captured must still be alive, and stay so until the stream has run the graph.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: passed on to the caller.
        check("launching the CUDA graph", unsafe { sys::cuGraphLaunch(self.raw, stream.raw) })
    }
}

impl Module {
    pub fn from_ptx(gpu: &'static Gpu, ptx: &std::ffi::CStr) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: the text ends in NUL, and the call writes the handle on success.
        let raw = unsafe { create("compiling the kernels", |out| sys::cuModuleLoadData(out, ptx.as_ptr().cast())) }?;
        Ok(Self { gpu, raw })
    }
}

impl DeviceMemory {
    pub fn new(gpu: &'static Gpu, bytes: usize) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: the call writes the address on success.
        let raw = unsafe { create("allocating", |out| sys::cuMemAlloc_v2(out, bytes.max(1))) }?;
        Ok(Self { gpu, raw })
    }

    /// A new allocation with a copy of `bytes` in it.
    pub fn holding(stream: &Stream, bytes: &[u8]) -> Result<Self> {
        let memory = Self::new(stream.gpu, bytes.len())?;
        // SAFETY: the allocation has this length, and the copy is awaited while both ranges are alive.
        unsafe { stream.upload(memory.raw, bytes.as_ptr(), bytes.len()) }?;
        stream.synchronise()?;
        Ok(memory)
    }

    /// # Safety
    /// The allocation must hold at least `bytes`.
    pub unsafe fn read(&self, stream: &Stream, bytes: usize) -> Result<Vec<u8>> {
        self.gpu.bind()?;
        let mut copy = vec![0; bytes];
        // SAFETY: the caller vouches for the length, and the copy is awaited while both ranges are alive.
        unsafe { stream.download(copy.as_mut_ptr(), self.raw, bytes) }?;
        stream.synchronise()?;
        Ok(copy)
    }
}

/// Page-locked host memory, cached for the CPU, which the GPU can also address.
pub struct Pinned {
    host: HostAllocation,
    /// The address at which the GPU sees the same memory.
    pub device: CUdeviceptr,
    /// In bytes.
    pub length: usize,
}

impl Pinned {
    pub fn new(gpu: &'static Gpu, length: usize) -> Result<Self> {
        const DOING: &str = "allocating pinned memory";
        gpu.bind()?;
        // SAFETY: both calls write their result on success, and exactly the allocated bytes are zeroed.
        unsafe {
            let raw = create(DOING, |out| sys::cuMemHostAlloc(out, length.max(1), sys::CU_MEMHOSTALLOC_DEVICEMAP))?;
            let host = HostAllocation { gpu, raw };
            raw.cast::<u8>().write_bytes(0, length);
            let device = create(DOING, |out| sys::cuMemHostGetDevicePointer_v2(out, raw, 0))?;
            Ok(Self { host, device, length })
        }
    }

    pub fn pointer(&self) -> *mut u8 {
        self.host.raw.cast()
    }

    /// # Safety
    /// No work that uses this memory may be running on the GPU while the slice lives.
    pub unsafe fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the allocation has this length and is initialised; the caller excludes the GPU.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(), self.length) }
    }
}
