//! The weights of the integer encoder, whose arithmetic defines a model's codes.
//!
//! An encoder is one or more branches, whose bits are concatenated. In a branch, with `x` the
//! patch's bytes and every sum exact:
//!
//! ```text
//! hidden[j] = clamp((gain[j] · Σ weight[j][i] · x[i] + bias[j]) >> 16, 0, 255)
//! bit[k]    = gain[k] · Σ weight[k][j] · hidden[j] + bias[k] < 0
//! ```

/// The binary point of the hidden layer's gains and biases.
pub(crate) const SHIFT: u32 = 16;

/// One row of weights, with its gain and bias.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Unit {
    pub weights: Vec<i8>,
    pub gain: i16,
    pub bias: i32,
}

/// An MLP with one hidden layer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Branch {
    pub hidden: Vec<Unit>,
    pub output: Vec<Unit>,
}

impl Unit {
    /// `gain · Σ weight · input + bias`, written plainly.
    #[inline(always)]
    pub fn sum(&self, inputs: &[u8]) -> i64 {
        let dot: i32 =
            self.weights.iter().zip(inputs).map(|(&w, &x)| i32::from(w) * i32::from(x)).sum();
        i64::from(dot) * i64::from(self.gain) + i64::from(self.bias)
    }

    /// The unit's value in a hidden layer.
    #[inline(always)]
    pub fn activation(&self, inputs: &[u8]) -> u8 {
        (self.sum(inputs) >> SHIFT).clamp(0, 255) as u8
    }

    /// Whether every sum fits its register.
    pub fn is_safe(&self, wiring: Wiring) -> bool {
        let weights: Vec<f64> = self.weights.iter().map(|&w| w.into()).collect();
        let reach = f64::from(wiring.peak) * weights.iter().map(|w| w.abs()).sum::<f64>();
        let worst = reach * f64::from(self.gain).abs() + f64::from(self.bias).abs();
        wiring.load(&weights) <= 1.0 && worst <= i32::MAX.into()
    }
}

/// The most words in an encoder's run. It is part of the model's format, since it bounds the weights.
const LONGEST_RUN: usize = 20;

/// How the kernel reads a layer's inputs: in *words* of four, of which a *run* is summed in 16 bits.
#[derive(Clone, Copy)]
pub(crate) struct Wiring {
    /// The inputs in a row. Each row starts a new word, as it does in a photo.
    pub row: usize,
    /// The most words in a run. Longer runs are faster, and shorter ones allow finer weights.
    pub longest_run: usize,
    /// The largest input.
    pub peak: u8,
}

impl Wiring {
    /// That of an encoder's layers.
    pub fn encoder(row: usize) -> Self {
        Self { row, longest_run: LONGEST_RUN, peak: u8::MAX }
    }

    /// The length of each run among so many `words`: as even as can be.
    pub fn run_length(self, words: usize) -> usize {
        words.div_ceil(words.div_ceil(self.longest_run))
    }

    /// Weights as words.
    pub fn words<T: Copy + Default>(self, weights: &[T]) -> Vec<[T; 4]> {
        let word = |four: &[T]| std::array::from_fn(|i| four.get(i).copied().unwrap_or_default());
        weights.chunks(self.row).flat_map(|row| row.chunks(4).map(word)).collect()
    }

    /// How full the worst input makes a unit's fullest 16-bit sum; above 1 it overflows.
    pub fn load(self, weights: &[f64]) -> f64 {
        let words = self.words(weights);
        let mut fullest: f64 = 0.0;
        for run in words.chunks(self.run_length(words.len())) {
            for (half, sign) in [(0, 1.0), (0, -1.0), (2, 1.0), (2, -1.0)] {
                let weights = run.iter().flat_map(|word| &word[half..half + 2]);
                fullest = fullest.max(weights.map(|w| (sign * w).max(0.0)).sum());
            }
        }
        f64::from(self.peak) * fullest / f64::from(i16::MAX)
    }
}
