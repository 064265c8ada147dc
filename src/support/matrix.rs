//! Single-threaded products of `f32` matrices that live in slices. Callers bring the threads.

/// A view of a row-major matrix, or of its transpose.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    values: &'a [f32],
    rows: usize,
    columns: usize,
    transposed: bool,
}

impl<'a> Matrix<'a> {
    pub fn new(values: &'a [f32], columns: usize) -> Self {
        Self { values, rows: values.len() / columns, columns, transposed: false }
    }

    /// The transpose, without copying.
    pub fn t(self) -> Self {
        Self { rows: self.columns, columns: self.rows, transposed: !self.transposed, ..self }
    }

    /// The product `self · other`, row-major.
    pub fn times(self, other: Self) -> Vec<f32> {
        let mut product = vec![0.0; self.rows * other.columns];
        self.multiply(other, &mut product, false);
        product
    }

    /// Writes `self · other` to `out`, or adds it if `accumulate`.
    pub fn multiply(self, other: Self, out: &mut [f32], accumulate: bool) {
        assert_eq!((self.columns, out.len()), (other.rows, self.rows * other.columns));
        let (left_column, left_row) = self.strides();
        let (right_column, right_row) = other.strides();
        // SAFETY: each view's slice holds `rows × columns` values, which is all that its strides
        // reach, and the assertion gives `out` the size of the product.
        unsafe {
            gemm::gemm(
                self.rows,
                other.columns,
                self.columns,
                out.as_mut_ptr(),
                1,
                other.columns as isize,
                accumulate,
                self.values.as_ptr(),
                left_column,
                left_row,
                other.values.as_ptr(),
                right_column,
                right_row,
                1.0,
                1.0,
                false,
                false,
                false,
                gemm::Parallelism::None,
            );
        }
    }

    /// The steps between columns and between rows.
    fn strides(self) -> (isize, isize) {
        if self.transposed { (self.rows as isize, 1) } else { (1, self.columns as isize) }
    }
}

/// Runs `work` compiled for the widest vectors that this CPU has. Mark the closure
/// `#[inline(always)]`, so that its loops are compiled with them.
#[inline(always)]
pub(crate) fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => work())
}

/// Adds `factor · source` to `target`.
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f32], source: &[f32], factor: f32) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// The sum of `values`, in an order that vectorises and is the same on every CPU.
#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for chunk in chunks {
        add_scaled(&mut lanes, chunk, 1.0);
    }
    lanes.iter().chain(rest).sum()
}

/// The dot product, in an order that vectorises and is the same on every CPU.
#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let lanes = a
        .iter()
        .zip(b)
        .fold([0.0; 8], |lanes, (a, b)| std::array::from_fn(|i| lanes[i] + a[i] * b[i]));
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

/// The integer nearest to a `value` within ±2²², in a way that vectorises, as a cast does not.
#[inline(always)]
pub(crate) fn nearest_integer(value: f32) -> i32 {
    /// 1.5 · 2²³. Floats of this size are 1 apart, so adding it leaves the integer in the low bits.
    const ROUND: f32 = 12_582_912.0;
    (value + ROUND).to_bits().wrapping_sub(ROUND.to_bits()) as i32
}
