//! The vector kernel and the GPU's against the plain definition of a code.

use fearless_simd::Level;
use patchdex_index::Code;
use rand::RngExt;

use super::assemble::assemble_pixels;
use super::decoders::CONTEXT_WIDTH;
use super::fixed_point::FixedPointMlp;
use super::kernel::Instructions;
use super::lanes::{LANES, map_lanes, unpack_rows};
use super::tiles;
use super::trellis::{Symbols, expand_position};
use super::{Encoder, Mlp, Model};
use crate::model::weights::{Branch, Unit, Wiring};
use crate::photo::{Grid, PatchShape, Stride};
use crate::support::random::{Generator, stream};

/// Every instruction level that this CPU has.
fn levels() -> Vec<Level> {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut))]
    let mut levels = vec![Level::baseline(), Level::new()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [Level::new().as_sse4_2().map(Level::Sse4_2), Level::new().as_avx2().map(Level::Avx2)]
            .iter()
            .flatten(),
    );
    levels
}

fn plain(branches: &[Branch], patch: &[u8]) -> Code {
    let bits = branches.iter().flat_map(|branch| {
        let hidden: Vec<u8> = branch.hidden.iter().map(|unit| unit.activation(patch)).collect();
        branch.output.iter().map(move |unit| unit.sum(&hidden) < 0)
    });
    Code::from_bits(bits.enumerate().map(|(i, bit)| u128::from(bit) << i).sum())
}

/// A unit whose sums come as close to overflowing as is allowed.
fn tight_unit(inputs: usize, row: usize, random: &mut Generator) -> Unit {
    let floats: Vec<f64> = (0..inputs).map(|_| random.random_range(-1.0..1.0)).collect();
    let scale = Wiring::encoder(row).load(&floats);
    let weights: Vec<i8> = floats.iter().map(|weight| (weight / scale) as i8).collect();
    let gain = random.random_range(-600..600);
    let total = weights.iter().map(|&w| i32::from(w)).sum::<i32>();
    Unit {
        weights,
        gain,
        bias: random.random_range(-1 << 20..1 << 21) - i32::from(gain) * total * 60,
    }
}

/// Asserts that an encoder gives some patches the expected codes.
type Assertion = fn(PatchShape, &[Branch], &[u8], &[Code]);

fn check(
    shape: PatchShape,
    branches: &[Branch],
    random: &mut Generator,
    assert_encodes: Assertion,
) {
    // Noise, then the patches that drive each unit to its extremes.
    let mut patches: Vec<u8> = (0..1601 * shape.values()).map(|_| random.random::<u8>()).collect();
    for unit in &branches[0].hidden {
        patches.extend([1, -1].iter().flat_map(|sign| {
            unit.weights.iter().map(move |w| 255 * u8::from(w.signum() == *sign))
        }));
    }
    let expected: Vec<Code> =
        patches.chunks(shape.values()).map(|patch| plain(branches, patch)).collect();
    assert!(expected.iter().any(|code| *code != expected[0]));
    assert_encodes(shape, branches, &patches, &expected);
}

fn on_the_cpu(shape: PatchShape, branches: &[Branch], patches: &[u8], expected: &[Code]) {
    let encoder = Encoder::new(shape, branches).unwrap();
    for instructions in Instructions::available() {
        let found = encoder.encode_patches(instructions, shape, patches);
        assert!(found == expected, "{instructions:?} on {shape}");
    }
}

pub(super) fn check_many_architectures(assertion: Assertion) {
    let random = &mut stream(0, "test", 0);
    for [side, channels, count, hidden, outputs] in [
        [5, 3, 1, 128, 96],
        [5, 3, 96, 48, 1],
        [4, 1, 1, 100, 64],
        [1, 1, 2, 7, 9],
        [3, 1, 3, 5, 6],
        [16, 3, 1, 333, 33],
    ] {
        let shape = PatchShape { side, channels };
        let mut units =
            |count, inputs, row| (0..count).map(|_| tight_unit(inputs, row, random)).collect();
        let mut branch = || Branch {
            hidden: units(hidden, shape.values(), shape.row()),
            output: units(outputs, hidden, hidden),
        };
        let branches: Vec<Branch> = (0..count).map(|_| branch()).collect();
        check(shape, &branches, random, assertion);
    }
    for name in ["search", "paper"] {
        let model = Model::open(name).unwrap();
        check(model.shape(), &model.branches().unwrap(), &mut stream(1, name, 0), assertion);
    }
}

#[test]
fn every_instruction_level_gives_the_plain_bits() {
    check_many_architectures(on_the_cpu);
}

#[test]
fn weights_that_could_overflow_are_refused() {
    let unit = |weights: &[i8]| Unit { weights: weights.into(), gain: 1, bias: 0 };
    let accepts = |weights: &[i8]| {
        let branch = Branch { hidden: vec![unit(weights)], output: vec![unit(&[1])] };
        Encoder::new(PatchShape { side: 1, channels: 3 }, &[branch]).is_some()
    };
    assert!(accepts(&[64, 64, 127]) && !accepts(&[64, 65, 0]) && !accepts(&[-64, -65, 0]));
}

#[test]
fn the_fixed_point_network_is_near_the_float_one_and_equal_on_every_instruction_level() {
    let random = &mut stream(2, "test", 0);
    for widths in [vec![96, 256, 256, 75], vec![1, 1], vec![33, 7, 17], vec![64, 1024, 3]] {
        let mlp = Mlp(widths);
        let mut draw =
            |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let parameters = draw(mlp.parameters());
        let input = draw(7 * mlp.inputs());
        let expected = mlp.forward(&parameters, &input);
        let fixed_point = FixedPointMlp::new(&mlp, &parameters);
        let found = fixed_point.forward(Level::new(), input.clone());
        let peak = expected.iter().fold(0.0, |peak, value| value.abs().max(peak));
        assert!(found.len() == expected.len());
        assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 3e-3 * peak), "{mlp:?}");
        assert!(
            levels().into_iter().all(|level| fixed_point.forward(level, input.clone()) == found)
        );
    }
}

/// A tile, from the plain definition of the tile decoder.
fn plain_tile(
    layers: &[Vec<Unit>],
    grid: &Grid,
    codes: &[Code],
    column: usize,
    row: usize,
) -> Vec<u8> {
    let apply = |depth: usize, inputs: &[u8]| -> Vec<u8> {
        layers[depth].iter().map(|unit| unit.activation(inputs)).collect()
    };
    // The nine tiles around it are numbered row by row.
    let features = |number: usize| {
        let column = (column + number % 3).saturating_sub(1).min(grid.columns() - 1);
        let row = (row + number / 3).saturating_sub(1).min(grid.rows() - 1);
        let code = codes[row * grid.columns() + column].bits();
        let bits: Vec<u8> = (0..Code::BITS).map(|bit| (code >> bit & 1) as u8).collect();
        apply(1, &apply(0, &bits))
    };
    let mut context = features(4);
    for neighbour in tiles::neighbours(4, 3) {
        context.extend(&features(neighbour)[..tiles::SHARED]);
    }
    apply(3, &[apply(2, &context), features(4)].concat())
}

#[test]
fn every_instruction_level_decodes_tiles_to_the_plain_pixels() {
    let model = Model::default();
    let decoder = &model.require_decoders().unwrap().tile;
    let random = &mut stream(3, "test", 0);
    for (width, height) in [(5, 5), (6, 9), (10, 246), (333, 17)] {
        let grid = Grid::new(width, height, model.shape(), model.tiling()).unwrap();
        let codes: Vec<Code> = (0..grid.patches()).map(|_| Code(random.random())).collect();
        let columns = grid.columns();
        let rows = grid.rows() / 3..grid.rows();
        let expected: Vec<u8> = (rows.start * columns..grid.patches())
            .flat_map(|tile| {
                plain_tile(&decoder.0.units, &grid, &codes, tile % columns, tile / columns)
            })
            .collect();
        for instructions in Instructions::available() {
            let found = decoder
                .decode_rows(instructions, &grid, rows.clone(), |part| Ok(codes[part].to_vec()));
            assert!(found.unwrap() == expected, "{instructions:?} on {width}×{height}");
        }
    }
}

#[test]
fn every_instruction_level_decodes_patches_to_the_plain_pixels() {
    let model = Model::default();
    let decoder = &model.require_decoders().unwrap().patch;
    let random = &mut stream(4, "test", 0);
    let codes: Vec<Code> = (0..LANES - 3).map(|_| Code(random.random())).collect();
    let apply_layers = |count: usize, code: &Code| {
        let bits: Vec<u8> = (0..Code::BITS).map(|bit| u8::from(code.bit(bit))).collect();
        let layers = decoder.0.units[..count].iter();
        layers
            .fold(bits, |inputs, units| units.iter().map(|unit| unit.activation(&inputs)).collect())
    };
    for instructions in Instructions::available() {
        let prediction = decoder.predict(instructions, &codes);
        for (batch, width, layer_count) in
            [(prediction.context, CONTEXT_WIDTH, 2), (prediction.patches, 75, 3)]
        {
            let mut found = vec![0; codes.len() * width];
            unpack_rows(&batch, width, &mut found);
            let expected = codes.iter().flat_map(|code| apply_layers(layer_count, code));
            assert!(expected.eq(found), "{instructions:?}");
        }
    }
}

#[test]
fn every_instruction_level_gives_the_same_refinement_codes_and_pixels() {
    let random = &mut stream(5, "test", 0);
    // Noise of every amplitude around every level, clipped at black and white.
    let mut draw_patch = |amplitude: i32| {
        let level = random.random_range(0..256);
        [(); 75].map(|()| (level + random.random_range(-amplitude..=amplitude)).clamp(0, 255) as u8)
    };
    let patches: Vec<u8> = (0..333).flat_map(&mut draw_patch).collect();
    for name in ["search", "paper"] {
        let model = Model::open(name).unwrap();
        let decoders = model.require_decoders().unwrap();
        let codes = model.encode_patches(&patches).unwrap();
        let refinements = model.refine_patches(&patches, &codes).unwrap();
        let decoded = model.decode_refined_patches(&codes, &refinements).unwrap();
        for instructions in Instructions::available() {
            assert!(
                decoders.refine(instructions, &patches, &codes) == refinements,
                "{instructions:?}"
            );
            assert!(
                decoders.decode_patches(instructions, &codes, Some(&refinements)) == decoded,
                "{instructions:?}"
            );
        }
    }
}

#[test]
fn the_trellis_search_finds_the_best_of_all_codes() {
    let bit_counts = [3, 1, 2, 2];
    let random = &mut stream(6, "test", 0);
    let mut draw = |range: std::ops::Range<f32>| {
        bit_counts.map(|_| [(); LANES].map(|()| random.random_range(range.clone())))
    };
    let (coefficients, scales) = (draw(-4.0..4.0), draw(0.3..2.0));
    let measure_errors = |codes: &[Code]| {
        let symbols = Symbols::unpack(codes, &bit_counts);
        let (gains, positions) = (symbols.get_gains(), symbols.get_positions(&bit_counts));
        map_lanes(|lane| {
            let get_point = |axis: usize| {
                scales[axis][lane] * gains[lane] * expand_position(positions[axis][lane])
            };
            (0..4).map(|axis| (coefficients[axis][lane] - get_point(axis)).powi(2)).sum::<f32>()
        })
    };
    let mut codes = [Code::default(); LANES];
    Symbols::search(&coefficients, &scales, &bit_counts).pack(&bit_counts, &mut codes);
    let found = measure_errors(&codes);
    let all = (0..1 << 10).map(|bits| measure_errors(&[Code::from_bits(bits); LANES]));
    let best =
        all.fold([f32::MAX; LANES], |best, errors| map_lanes(|lane| best[lane].min(errors[lane])));
    // The nearest point is chosen by position, which near a boundary may be the second nearest by value.
    assert!(found.iter().sum::<f32>() < 1.02 * best.iter().sum::<f32>());
}

#[test]
fn assembled_pixels_are_the_mean_of_the_patches_that_cover_them() {
    let random = &mut stream(7, "test", 0);
    for (side, channels, stride) in
        [(5, 3, 5), (5, 3, 1), (16, 3, 3), (4, 1, 7), (1, 1, 1), (3, 3, 4)]
    {
        let (shape, width, height) = (PatchShape { side, channels }, 23, 131);
        let grid =
            Grid::new(width as u32, height as u32, shape, Stride::new(stride).unwrap()).unwrap();
        let patches: Vec<u8> =
            (0..grid.patches() * shape.values()).map(|_| random.random::<u8>()).collect();
        let span = side.max(stride.into());
        let mut means = vec![(0.0, 0.0); width * height * channels];
        for (patch, at) in patches.chunks(shape.values()).zip(grid.positions(0)) {
            let (left, top) = (at.x as usize, at.y as usize);
            for (y, x) in (0..span.min(height - top))
                .flat_map(|y| (0..span.min(width - left)).map(move |x| (y, x)))
            {
                for channel in 0..channels {
                    let (sum, count) =
                        &mut means[((top + y) * width + left + x) * channels + channel];
                    *sum += f32::from(
                        patch[(y.min(side - 1) * side + x.min(side - 1)) * channels + channel],
                    );
                    *count += 1.0;
                }
            }
        }
        let row_length = grid.columns() * shape.values();
        let found = assemble_pixels(shape, &grid, &(), &|rows| {
            Ok(patches[rows.start * row_length..rows.end * row_length].to_vec())
        });
        let expected =
            means.iter().map(|(sum, count): &(f32, f32)| (sum / count).round_ties_even() as u8);
        assert!(expected.eq(found.unwrap()), "{shape} at stride {stride}");
    }
}
