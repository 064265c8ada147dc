//! The GPU, through candle's CUDA back end and NVRTC.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, LazyLock, Mutex};

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::{
    CudaModule, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg,
};
use candle_core::cuda::cudarc::nvrtc::{Ptx, result as nvrtc, sys};
use candle_core::{DType, Device, Error, Result, Storage, Tensor, bail};

use super::Program;
use super::program::Arguments;
use crate::support::sync::lock;

/// The threads in a block.
const BLOCK: u32 = 128;

// SAFETY: it is `repr(C)` and holds only integers.
unsafe impl DeviceRepr for Arguments {}

pub(crate) fn open() -> crate::Result<Device> {
    Device::new_cuda(0).map_err(|error| crate::Error::NoGpu(error.to_string()))
}

/// The bytes that are free on the card.
pub(super) fn free_memory(device: &Device) -> Result<usize> {
    let (free, _) = device.as_cuda_device()?.cuda_stream().context().mem_get_info().w()?;
    Ok(free)
}

/// Where a tensor's storage begins on the card.
pub(super) fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, _) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else { bail!("a kernel needs tensors on the GPU") };
    let stream = storage.device.cuda_stream();
    Ok(match tensor.dtype() {
        DType::U8 => storage.as_cuda_slice::<u8>()?.device_ptr(&stream).0,
        DType::U32 => storage.as_cuda_slice::<u32>()?.device_ptr(&stream).0,
        _ => storage.as_cuda_slice::<f32>()?.device_ptr(&stream).0,
    })
}

/// A program's machine code for cards of one compute `capability`. Unlike PTX, that loads on a driver
/// that is older than the toolkit.
pub(super) fn compile(program: &Program, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
    let source = CString::new(program.text()).map_err(Error::wrap)?;
    let handle = nvrtc::create_program(&source, None).map_err(Error::wrap)?;
    let architecture = format!("--gpu-architecture=sm_{major}{minor}");
    // SAFETY: the handle lives until it is destroyed below, and so does its source. The buffer has the
    // size that NVRTC asks for, and its log ends in a zero.
    unsafe {
        let build = || {
            if let Err(error) = nvrtc::compile_program(handle, &[architecture.as_str()]) {
                let log = nvrtc::get_program_log(handle).map_err(Error::wrap)?;
                let log = CStr::from_ptr(log.as_ptr()).to_string_lossy();
                bail!("this CUDA toolkit cannot compile for sm_{major}{minor}: {error} {log}");
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(handle, &mut size).result().map_err(Error::wrap)?;
            let mut cubin = vec![0u8; size];
            sys::nvrtcGetCUBIN(handle, cubin.as_mut_ptr().cast()).result().map_err(Error::wrap)?;
            Ok(cubin)
        };
        let cubin = build();
        nvrtc::destroy_program(handle).map_err(Error::wrap)?;
        cubin
    }
}

/// A program, loaded on the card. There is one card, and all its devices share a context.
fn module(device: &Device, program: &Program) -> Result<Arc<CudaModule>> {
    static LOADED: LazyLock<Mutex<HashMap<Program, Arc<CudaModule>>>> =
        LazyLock::new(Mutex::default);
    let mut loaded = lock(&LOADED);
    if let Some(module) = loaded.get(program) {
        return Ok(module.clone());
    }
    let stream = device.as_cuda_device()?.cuda_stream();
    let cubin = compile(program, stream.context().compute_capability().w()?)?;
    let module = stream.context().load_module(Ptx::from_binary(cubin)).w()?;
    loaded.insert(program.clone(), module.clone());
    Ok(module)
}

pub(super) unsafe fn launch(
    device: &Device,
    program: &Program,
    kernel: &str,
    arguments: Arguments,
) -> Result<()> {
    let function = module(device, program)?.load_function(kernel).w()?;
    let grid_dim = (arguments.threads.div_ceil(BLOCK).max(1), 1, 1);
    let config = LaunchConfig { grid_dim, block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 };
    let stream = device.as_cuda_device()?.cuda_stream();
    // SAFETY: the caller vouches for the arguments. The kernel runs on the stream that the tensors
    // are freed on, so it ends before they do.
    unsafe { stream.launch_builder(&function).arg(&arguments).launch(config) }.w().map(drop)
}
