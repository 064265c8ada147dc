//! For tests without a GPU: the kernels compiled as C++, and run on tensors in host memory.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use candle_core::{CpuStorage, Device, Result, Storage, Tensor, bail};
use libloading::Library;

use super::Program;
use super::program::Arguments;

pub(crate) fn open() -> crate::Result<Device> {
    Ok(Device::Cpu)
}

pub(super) fn free_memory(_: &Device) -> Result<usize> {
    Ok(1 << 30)
}

pub(super) fn address(tensor: &Tensor) -> Result<u64> {
    Ok(match &*tensor.storage_and_layout().0 {
        Storage::Cpu(CpuStorage::U8(values)) => values.as_ptr() as u64,
        Storage::Cpu(CpuStorage::U32(values)) => values.as_ptr() as u64,
        Storage::Cpu(CpuStorage::F32(values)) => values.as_ptr() as u64,
        _ => bail!("no kernel takes such a tensor"),
    })
}

fn compile(program: &Program) -> Library {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("kernels.cpp"), program.text()).unwrap();
    let flags = "-std=c++17 -O1 -shared -fPIC -o kernels.so kernels.cpp".split(' ');
    assert!(
        Command::new("c++")
            .current_dir(&directory)
            .args(flags)
            .status()
            .expect("a C++ compiler")
            .success()
    );
    // SAFETY: the library has no code that runs on loading.
    unsafe { Library::new(directory.path().join("kernels.so")) }.unwrap()
}

pub(super) unsafe fn launch(
    _: &Device,
    program: &Program,
    kernel: &str,
    arguments: Arguments,
) -> Result<()> {
    static LIBRARIES: LazyLock<Mutex<HashMap<Program, Library>>> = LazyLock::new(Mutex::default);
    let mut libraries = LIBRARIES.lock().unwrap();
    let library = libraries.entry(program.clone()).or_insert_with(|| compile(program));
    // SAFETY: every kernel has this signature, and the caller vouches for the arguments.
    unsafe { library.get::<extern "C" fn(Arguments)>(kernel.as_bytes()).unwrap()(arguments) };
    Ok(())
}
