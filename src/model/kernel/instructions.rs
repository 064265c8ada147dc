//! The instructions that multiply bytes, and the choice among them at run time.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::model::weights::SHIFT;

/// How the four products in a lane are summed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dot {
    /// In two 16-bit halves, which every CPU can do.
    Halves,
    /// By `vpdpbusd` of AVX-512.
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    /// By `vpdpbusd` of a CPU without AVX-512, such as Alder Lake.
    #[cfg(target_arch = "x86_64")]
    AvxVnni,
    /// By ARM's `sdot`.
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Work that is compiled once for each set of [`Instructions`].
pub(crate) trait Kernel {
    /// Does the work on `VECTORS` vectors at a time. It must be `#[inline(always)]`.
    fn run<S: Simd, const VECTORS: usize>(self, simd: S, dot: Dot);
}

/// A set of instructions that this CPU has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instructions {
    pub level: Level,
    dot: Dot,
}

impl Instructions {
    /// All of them, from the slowest to the fastest.
    pub fn available() -> impl DoubleEndedIterator<Item = Self> {
        let best = Level::new();
        #[cfg(target_arch = "x86_64")]
        let sets = {
            let avx2 = best.as_avx2().map(Level::Avx2);
            let has_avx512_vnni =
                is_x86_feature_detected!("avx512vnni") && is_x86_feature_detected!("avx512vl");
            [
                (Some(Level::baseline()), Dot::Halves),
                (best.as_sse4_2().map(Level::Sse4_2), Dot::Halves),
                (avx2, Dot::Halves),
                (avx2.filter(|_| is_x86_feature_detected!("avxvnni")), Dot::AvxVnni),
                (avx2.filter(|_| has_avx512_vnni), Dot::Avx512Vnni),
                (best.as_avx512().map(Level::Avx512), Dot::Avx512Vnni),
            ]
        };
        #[cfg(target_arch = "aarch64")]
        let sets = [
            (Some(best), Dot::Halves),
            (std::arch::is_aarch64_feature_detected!("dotprod").then_some(best), Dot::Neon),
        ];
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let sets = [(Some(best), Dot::Halves)];
        sets.into_iter().filter_map(|(level, dot)| Some(Self { level: level?, dot }))
    }

    pub fn fastest() -> Self {
        Self::available().next_back().expect("every CPU has the baseline")
    }

    /// Runs `work` compiled for these instructions. Mark the closure `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        dispatch!(self.level, _simd => work())
    }

    /// Runs `kernel`, on four vectors at a time if there are 32 registers for their sums, or else two.
    pub fn run(self, kernel: impl Kernel) {
        match (self.level, self.dot) {
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512(simd), _) => simd.vectorize(
                #[inline(always)]
                || kernel.run::<_, 4>(simd, Dot::Avx512Vnni),
            ),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2(simd), Dot::Avx512Vnni) => {
                #[target_feature(
                    enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave"
                )]
                #[target_feature(enable = "avx512vnni,avx512vl")]
                fn run(simd: fearless_simd::Avx2, kernel: impl Kernel) {
                    kernel.run::<_, 4>(simd, Dot::Avx512Vnni);
                }
                // SAFETY: the token proves the first features, and `available` has seen the others.
                unsafe { run(simd, kernel) }
            }
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2(simd), Dot::AvxVnni) => {
                #[target_feature(
                    enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave"
                )]
                #[target_feature(enable = "avxvnni")]
                fn run(simd: fearless_simd::Avx2, kernel: impl Kernel) {
                    kernel.run::<_, 2>(simd, Dot::AvxVnni);
                }
                // SAFETY: the token proves the first features, and `available` has seen the other.
                unsafe { run(simd, kernel) }
            }
            #[cfg(target_arch = "aarch64")]
            (Level::Neon(simd), Dot::Neon) => {
                #[target_feature(enable = "neon,dotprod")]
                fn run(simd: fearless_simd::Neon, kernel: impl Kernel) {
                    kernel.run::<_, 4>(simd, Dot::Neon);
                }
                // SAFETY: the token proves the first feature, and `available` has seen the other.
                unsafe { run(simd, kernel) }
            }
            _ => dispatch!(self.level, simd => kernel.run::<_, 2>(simd, Dot::Halves)),
        }
    }
}

/// If the instruction level is `$level`, evaluates an expression of intrinsics on native-width vectors
/// and returns its value.
macro_rules! return_on {
    ($level:ident, $simd:ident, $vector:ident, |$($name:ident),+| $body:expr) => {
        if let Level::$level(token) = $simd.level() {
            use fearless_simd::$vector;
            $(let $name = $vector::from_slice(token, $name.as_slice()).into();)+
            // SAFETY: the token proves the level's instructions. `Instructions::run` hands out a `Dot`
            // only on a CPU that has it.
            let result = $vector::simd_from(token, unsafe { $body });
            return S::i32s::from_slice($simd, result.as_slice());
        }
    };
}

impl Dot {
    /// What a sum of products with weights that add up to `total_weight` starts from.
    #[inline(always)]
    pub fn start(self, total_weight: i32) -> i32 {
        // `sdot` takes signed inputs, so each is lowered by 128, and this makes up for it.
        #[cfg(target_arch = "aarch64")]
        if self == Self::Neon {
            return 128 * total_weight;
        }
        let _ = total_weight;
        0
    }

    /// Adds the products of four unsigned inputs and four signed weights to each lane of `sums`.
    #[inline(always)]
    pub fn accumulate<S: Simd>(
        self,
        simd: S,
        sums: S::i32s,
        inputs: S::i32s,
        weights: S::i32s,
    ) -> S::i32s {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::*;
            if self != Self::Halves {
                return_on!(Avx512, simd, i32x16, |sums, inputs, weights| {
                    _mm512_dpbusd_epi32(sums, inputs, weights)
                });
            }
            return_on!(Avx2, simd, i32x8, |sums, inputs, weights| match self {
                Self::Halves => _mm256_add_epi16(sums, _mm256_maddubs_epi16(inputs, weights)),
                Self::Avx512Vnni => _mm256_dpbusd_epi32(sums, inputs, weights),
                Self::AvxVnni => _mm256_dpbusd_avx_epi32(sums, inputs, weights),
            });
        }
        #[cfg(target_arch = "aarch64")]
        if self == Self::Neon {
            let inputs = inputs ^ i32::from_ne_bytes([0x80; 4]);
            return_on!(Neon, simd, i32x4, |sums, inputs, weights| sdot(sums, inputs, weights));
        }
        let inputs: S::i16s = inputs.bitcast();
        let weights: S::i16s = weights.bitcast();
        let even = (inputs & 0xff) * ((weights << 8) >> 8);
        let odd = ((inputs >> 8) & 0xff) * (weights >> 8);
        (sums.bitcast::<S::i16s>() + even + odd).bitcast()
    }

    /// The value of what [`accumulate`](Self::accumulate) summed, times `gain`.
    #[inline(always)]
    pub fn scale<S: Simd>(self, simd: S, sums: S::i32s, gain: i32) -> S::i32s {
        if self == Self::Halves {
            return sums
                .bitcast::<S::i16s>()
                .pairwise_dot_product(S::i16s::splat(simd, gain as i16));
        }
        sums * gain
    }
}

/// Rust has no stable intrinsic for this instruction.
#[cfg(target_arch = "aarch64")]
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn sdot(
    mut sums: std::arch::aarch64::int32x4_t,
    inputs: std::arch::aarch64::int32x4_t,
    weights: std::arch::aarch64::int32x4_t,
) -> std::arch::aarch64::int32x4_t {
    // SAFETY: it touches only these three registers.
    unsafe {
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sums, in(vreg) inputs, in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// Shifts and clamps the sums of four units into the bytes of one word.
#[inline(always)]
pub(super) fn activate<S: Simd>(simd: S, [a, b, c, d]: [S::i32s; 4]) -> S::i32s {
    // Shifts, saturating packs and a shuffle take eight operations; the portable form takes twelve.
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        let a = a >> SHIFT;
        let b = b >> SHIFT;
        let c = c >> SHIFT;
        let d = d >> SHIFT;
        const ORDER: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];
        return_on!(Avx512, simd, i32x16, |a, b, c, d| {
            let bytes = _mm512_packus_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d));
            _mm512_shuffle_epi8(bytes, _mm512_broadcast_i32x4(bytemuck::cast(ORDER)))
        });
        return_on!(Avx2, simd, i32x8, |a, b, c, d| {
            let bytes = _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(bytemuck::cast(ORDER)))
        });
    }
    #[inline(always)]
    fn pair<S: Simd>(simd: S, low: S::i32s, high: S::i32s) -> S::i32s {
        let low = (low.bitcast::<S::u32s>() >> SHIFT).bitcast::<S::i32s>();
        let both: S::i16s = (low | (high & (-1 << SHIFT))).bitcast();
        both.max(S::i16s::splat(simd, 0)).min(S::i16s::splat(simd, 255)).bitcast()
    }
    pair(simd, a, c) | (pair(simd, b, d) << 8)
}
