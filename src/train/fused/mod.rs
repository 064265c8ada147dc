//! Fused candle operations with their own backward pass.
//!
//! candle's CPU back end gives each small operation a tensor and a pass over memory of its own.
//! These do a whole network or loss in cache, on all threads, and split the work the same way on
//! any number of them. Each has a plain twin in ordinary candle operations, which the tests compare
//! it with. On a GPU the losses and the optimiser are kernels, and networks are their twins.

mod adamw;
mod neighbours;
mod network;
mod repulsion;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::Mutex;

use candle_core::{
    CpuStorage, CustomOp2, InplaceOp1, Layout, Result, Shape, Storage, Tensor, bail,
};

pub(crate) use self::adamw::AdamW;
pub(crate) use self::neighbours::neighbour_loss;
pub(crate) use self::network::Network;
pub(crate) use self::repulsion::repulsion;

/// Calls `work` on the values of a CPU tensor, in place if it is contiguous.
fn read<T>(tensor: &Tensor, work: impl FnOnce(&[f32]) -> T) -> Result<T> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("a fused operation needs a CPU tensor") };
    Ok(work(&storage.as_slice()?[layout.start_offset()..][..tensor.elem_count()]))
}

/// Calls `work` to change the values of a CPU tensor that owns its whole storage.
fn write(tensor: &Tensor, work: impl FnOnce(&mut [f32]) -> Result<()>) -> Result<()> {
    struct Write<F>(Cell<Option<F>>);

    impl<F: FnOnce(&mut [f32]) -> Result<()>> InplaceOp1 for Write<F> {
        fn name(&self) -> &'static str {
            "write"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, _: &Layout) -> Result<()> {
            match (storage, self.0.take()) {
                (CpuStorage::F32(values), Some(work)) => work(values),
                _ => bail!("a fused operation needs an f32 tensor"),
            }
        }
    }
    tensor.inplace_op1(&Write(Some(work).into()))
}

/// The gradients of an operation's two arguments.
type Gradients = (Option<Tensor>, Option<Tensor>);

/// Enters `output`, already computed from two tensors, into candle's graph. `backward` takes those
/// two and the output's gradient.
fn record(
    first: &Tensor,
    second: &Tensor,
    output: Vec<f32>,
    shape: Shape,
    backward: impl Fn(&Tensor, &Tensor, &Tensor) -> Result<Gradients> + Send + Sync + 'static,
) -> Result<Tensor> {
    struct Record<F> {
        /// candle asks for it once, and takes it without a copy.
        output: Mutex<Vec<f32>>,
        shape: Shape,
        backward: F,
    }

    impl<F: Fn(&Tensor, &Tensor, &Tensor) -> Result<Gradients>> CustomOp2 for Record<F> {
        fn name(&self) -> &'static str {
            "fused"
        }

        fn cpu_fwd(
            &self,
            _: &CpuStorage,
            _: &Layout,
            _: &CpuStorage,
            _: &Layout,
        ) -> Result<(CpuStorage, Shape)> {
            let Ok(mut output) = self.output.lock() else {
                bail!("a fused operation was poisoned")
            };
            Ok((CpuStorage::F32(std::mem::take(&mut output)), self.shape.clone()))
        }

        fn bwd(&self, a: &Tensor, b: &Tensor, _: &Tensor, grad: &Tensor) -> Result<Gradients> {
            (self.backward)(a, b, grad)
        }
    }
    first.apply_op2(second, Record { output: Mutex::new(output), shape, backward })
}

/// Enters a loss of `input` into candle's graph, given its value and its gradient.
fn record_loss(input: &Tensor, (value, gradient): (f32, Vec<f32>)) -> Result<Tensor> {
    let gradient = Tensor::from_vec(gradient, input.shape(), input.device())?;
    record(input, &gradient, vec![value], ().into(), |_, gradient, scale| {
        let scale = f64::from(scale.to_scalar::<f32>()?);
        Ok((Some(if scale == 1.0 { gradient.clone() } else { (gradient * scale)? }), None))
    })
}

/// Like [`record_loss`], for tensors on any device, and without waiting for them.
fn record_device_loss(input: &Tensor, value: &Tensor, gradient: &Tensor) -> Result<Tensor> {
    // The first term is zero, and its derivative is `gradient`.
    ((input - input.detach())? * gradient)?.sum_all()? + value
}
