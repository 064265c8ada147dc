//! Running a kernel on tensors, once they are seen to be what it expects.

use candle_core::{DType, Result, Tensor, bail};

use super::driver;
use super::program::{Arguments, Program};

/// An array that a kernel takes: a tensor, with the type and the number of values that it must have.
pub(crate) struct Array<'a>(pub &'a Tensor, pub DType, pub usize);

impl Array<'_> {
    /// Where its first value lies on the card of `beside`.
    fn address(&self, kernel: &str, beside: &Tensor) -> Result<u64> {
        let &Self(tensor, dtype, length) = self;
        if tensor.dtype() != dtype || tensor.elem_count() != length {
            bail!(
                "{kernel} takes {length} values of {dtype:?}, not {:?} of {:?}",
                tensor.shape(),
                tensor.dtype()
            );
        }
        if !tensor.is_contiguous() || !tensor.device().same_device(beside.device()) {
            bail!("{kernel} takes contiguous tensors on one device");
        }
        let offset = tensor.layout().start_offset() * dtype.size_in_bytes();
        Ok(driver::address(tensor)? + offset as u64)
    }
}

impl Program {
    /// Queues `threads` threads of `kernel`, which may write into any of the `arrays`.
    ///
    /// # Safety
    ///
    /// With these `numbers`, the kernel must keep within arrays of the stated types and lengths.
    pub unsafe fn run(
        &self,
        kernel: &str,
        threads: usize,
        numbers: &[usize],
        arrays: &[Array],
    ) -> Result<()> {
        let mut arguments = Arguments { threads: threads.try_into()?, ..Arguments::default() };
        let Some(&Array(first, ..)) = arrays.first() else { bail!("{kernel} takes an array") };
        if numbers.len() > arguments.numbers.len() || arrays.len() > arguments.arrays.len() {
            bail!("{kernel} has too many arguments");
        }
        for (slot, &number) in arguments.numbers.iter_mut().zip(numbers) {
            *slot = number.try_into()?;
        }
        for (slot, array) in arguments.arrays.iter_mut().zip(arrays) {
            *slot = array.address(kernel, first)?;
        }
        // SAFETY: the arrays are as stated, and the caller vouches for the rest.
        unsafe { driver::launch(first.device(), self, kernel, arguments) }
    }
}
