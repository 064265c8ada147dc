//! Each fused operation against its plain twin, and against finite differences.

use candle_core::{Device, Result, Tensor, Var};
use candle_nn::{Optimizer, ParamsAdamW};
use rand::RngExt;

use super::{AdamW, Network, neighbour_loss, neighbours, repulsion};
use crate::model::Mlp;
use crate::support::random::stream;
use crate::train::partition::partition_loss;

fn uniform(shape: &[usize], range: std::ops::Range<f32>, seed: u64) -> Tensor {
    let mut random = stream(seed, "test", 0);
    let values: Vec<f32> =
        (0..shape.iter().product()).map(|_| random.random_range(range.clone())).collect();
    Tensor::from_vec(values, shape, &Device::Cpu).unwrap()
}

fn flat(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

type Loss<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;

fn value_and_gradient(loss: Loss, input: &Tensor) -> (f32, Vec<f32>) {
    let variable = Var::from_tensor(input).unwrap();
    let value = loss(&variable).unwrap();
    (value.to_scalar().unwrap(), flat(value.backward().unwrap().get(&variable).unwrap()))
}

fn norm(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().map(|value| value * value).sum::<f32>().sqrt()
}

fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    let error = norm(found.iter().zip(expected).map(|(a, b)| a - b));
    let size = norm(expected.iter().copied());
    assert!(
        found.len() == expected.len() && size > 0.0 && error <= tolerance * size,
        "{error} of {size}"
    );
}

fn assert_twins(fused: Loss, plain: Loss, input: &Tensor) {
    let found = value_and_gradient(fused, input);
    let expected = value_and_gradient(plain, input);
    assert_close(&[found.0], &[expected.0], 2e-3);
    assert_close(&found.1, &expected.1, 2e-3);
}

/// A loss that takes its input on the GPU, and gives its value on the CPU.
fn through_gpu(loss: impl Fn(&Tensor) -> Result<Tensor>) -> impl Fn(&Tensor) -> Result<Tensor> {
    let gpu = crate::cuda::open().unwrap();
    move |input| loss(&input.to_device(&gpu)?)?.to_device(&Device::Cpu)
}

/// Along the gradient, the loss must rise by the gradient's length.
fn assert_slope(loss: Loss, input: &Tensor, step: f64) {
    let gradient = value_and_gradient(loss, input).1;
    let length = norm(gradient.iter().copied());
    let direction = Tensor::from_vec(gradient, input.shape(), &Device::Cpu).unwrap();
    let at = |step: f64| {
        loss(&(input + (&direction * (step / f64::from(length))).unwrap()).unwrap()).unwrap()
    };
    let rise = at(step).to_scalar::<f32>().unwrap() - at(-step).to_scalar::<f32>().unwrap();
    assert_close(&[rise / (2.0 * step as f32)], &[length], 0.03);
}

#[test]
fn repulsion_matches_its_twin_and_its_slope_by_sample_and_by_node() {
    for (shape, epsilon) in [([37, 21], 1e-38), ([2, 96], 0.01), ([64, 64], 0.01)] {
        let values = uniform(&shape, 0.0..1.0, 1);
        for by_node in [false, true] {
            let rows = |y: &Tensor| if by_node { y.t() } else { Ok(y.clone()) };
            let fused: Loss = &|y| repulsion(&rows(y)?, epsilon)? * 3.0;
            assert_twins(fused, &|y| repulsion::plain(&rows(y)?, epsilon)? * 3.0, &values);
            if shape[0] > 2 {
                assert_slope(fused, &values, 0.02);
            }
        }
    }
}

#[test]
fn equal_outputs_give_a_finite_loss_and_no_gradient() {
    let equal = uniform(&[1, 20], 0.0..1.0, 2).repeat((9, 1)).unwrap();
    let losses: [Loss; 2] = [&|y| repulsion(y, 1e-38), &|y| repulsion::plain(y, 1e-38)];
    for loss in losses {
        let (value, gradient) = value_and_gradient(loss, &equal);
        assert_close(&[value], &[87.498], 1e-4);
        assert!(gradient.iter().all(|&g| g == 0.0));
    }
    let some_equal = Tensor::cat(&[equal, uniform(&[5, 20], 0.0..1.0, 3)], 0).unwrap();
    assert_twins(&|y| repulsion(y, 1e-38), &|y| repulsion::plain(y, 1e-38), &some_equal);
}

#[test]
fn the_neighbour_loss_matches_its_twin_and_its_slope() {
    let outputs = uniform(&[150, 24], 0.05..0.95, 4);
    let pixels = uniform(&[150, 12], 0.0..255.0, 5).round().unwrap();
    let fused: Loss = &|y| neighbour_loss(y, &pixels, 70);
    assert_twins(fused, &|y| neighbours::plain(y, &pixels, 70), &outputs);
    assert_slope(fused, &outputs, 0.05);
}

#[test]
fn networks_match_their_twins_for_parameters_and_inputs() {
    for (widths, branches, sigmoid, rows) in [
        (&[9, 17, 6][..], 1, true, 700),
        (&[7, 5, 1], 12, true, 600),
        (&[2, 8, 9, 3], 2, false, 31),
        (&[4, 4], 1, false, 5),
    ] {
        let network = Network { mlp: Mlp(widths.into()), branches, sigmoid };
        let parameters =
            network.initial(&mut stream(6, "test", 0), &Device::Cpu).unwrap().as_detached_tensor();
        let input = uniform(&[rows, widths[0]], -2.0..2.0, 7);
        let weights = uniform(&[rows, branches * network.mlp.outputs()], -1.0..2.0, 8);
        let total = |outputs: Result<Tensor>| (outputs? * &weights)?.mean_all();
        let by_parameter: Loss = &|p| total(network.forward(p, &input));
        assert_twins(by_parameter, &|p| total(network.plain(p, &input)), &parameters);
        let on_gpu = through_gpu(|p| network.plain(p, &input.to_device(p.device())?));
        assert_twins(&|p| total(on_gpu(p)), by_parameter, &parameters);
        assert_slope(by_parameter, &parameters, 0.01);
        assert_twins(
            &|x| total(network.forward(&parameters, x)),
            &|x| total(network.plain(&parameters, x)),
            &input,
        );
    }
}

#[test]
fn saturated_outputs_tie_in_a_network_and_in_its_twin() {
    let network = Network { mlp: Mlp(vec![1, 1]), branches: 1, sigmoid: true };
    let parameters = Tensor::new(&[1f32, 0.0], &Device::Cpu).unwrap();
    let input = Tensor::new(&[[-40f32], [-87.0]], &Device::Cpu).unwrap();
    for outputs in [network.forward(&parameters, &input), network.plain(&parameters, &input)] {
        assert!(matches!(flat(&outputs.unwrap())[..], [a, b] if a == b && a > 1e-14));
    }
}

#[test]
fn adamw_takes_the_steps_of_candles_own() {
    let start = uniform(&[40_000], -1.0..1.0, 9);
    let ours = AdamW::new(Var::from_tensor(&start).unwrap()).unwrap();
    let theirs = Var::from_tensor(&start).unwrap();
    let settings = ParamsAdamW { lr: 0.05, weight_decay: 0.1, ..ParamsAdamW::default() };
    let mut reference = candle_nn::AdamW::new(vec![theirs.clone()], settings).unwrap();
    let loss = |x: &Tensor| x.sin().unwrap().sum_all().unwrap();
    for step in 0..5 {
        ours.step(&loss(&ours.parameters).backward().unwrap(), step, 0.05, 0.1).unwrap();
        reference.backward_step(&loss(&theirs)).unwrap();
    }
    assert_close(&flat(&ours.parameters), &flat(&theirs), 1e-4);
}

#[test]
fn the_partition_losses_are_least_for_even_sharp_independent_states() {
    // Of nine samples, each of which is sure of one `state(sample, dimension)` out of three.
    let loss = |dimensions: usize, state: &dyn Fn(usize, usize) -> usize| {
        let logit = |i: usize| {
            let softmax = i / 3;
            if state(softmax / dimensions, softmax % dimensions) == i % 3 { 40.0f32 } else { 0.0 }
        };
        let logits = Tensor::from_iter((0..9 * dimensions * 3).map(logit), &Device::Cpu).unwrap();
        partition_loss(&logits.reshape((9, dimensions, 3)).unwrap())
            .unwrap()
            .to_scalar::<f32>()
            .unwrap()
    };
    let losses = [
        loss(1, &|s, _| s % 3),
        loss(2, &|s, d| [s % 3, s / 3][d]),
        loss(2, &|s, _| s % 3),
        loss(1, &|_, _| 0),
    ];
    assert_close(&losses, &[-3f32.ln(), -9f32.ln(), -3f32.ln(), 0.0], 1e-4);
    for dimensions in [1, 3] {
        assert_slope(&partition_loss, &uniform(&[20, dimensions, 4], -2.0..2.0, 10), 0.05);
    }
}

#[test]
#[cfg_attr(not(feature = "cuda"), ignore = "needs a GPU, or a C++ compiler to emulate one")]
fn the_gpus_losses_are_the_cpus() {
    let equal_rows = uniform(&[1, 20], 0.0..1.0, 2).repeat((9, 1)).unwrap();
    for (values, epsilon) in [
        (uniform(&[37, 21], 0.0..1.0, 1), 1e-38),
        (uniform(&[2, 96], 0.0..1.0, 1), 0.01),
        (uniform(&[64, 64], 0.0..1.0, 1), 0.01),
        (Tensor::cat(&[equal_rows, uniform(&[5, 20], 0.0..1.0, 3)], 0).unwrap(), 1e-38),
    ] {
        for by_node in [false, true] {
            let rows = |y: &Tensor| if by_node { y.t() } else { Ok(y.clone()) };
            let on_gpu = through_gpu(|y| repulsion::on_gpu(&rows(y)?, epsilon)? * 3.0);
            assert_twins(&on_gpu, &|y| repulsion(&rows(y)?, epsilon)? * 3.0, &values);
        }
    }
    let outputs = uniform(&[150, 24], 0.05..0.95, 4);
    let pixels = uniform(&[150, 12], 0.0..255.0, 5).round().unwrap();
    let on_gpu = through_gpu(|y| neighbours::on_gpu(y, &pixels.to_device(y.device())?, 70));
    assert_twins(&on_gpu, &|y| neighbour_loss(y, &pixels, 70), &outputs);
}

#[test]
#[cfg_attr(not(feature = "cuda"), ignore = "needs a GPU, or a C++ compiler to emulate one")]
fn the_gpus_optimiser_takes_the_cpus_steps() {
    let start = uniform(&[40_000], -1.0..1.0, 9);
    let optimiser = |device: &Device| {
        AdamW::new(Var::from_tensor(&start.to_device(device).unwrap()).unwrap()).unwrap()
    };
    let on_cpu = optimiser(&Device::Cpu);
    let on_gpu = optimiser(&crate::cuda::open().unwrap());
    for step in 0..5 {
        let loss = on_cpu.parameters.sin().unwrap().sum_all().unwrap();
        on_cpu.step(&loss.backward().unwrap(), step, 0.05, 0.1).unwrap();
        let factors = super::adamw::Factors::new(step, 0.05, 0.1);
        on_gpu.step_on_gpu(&on_gpu.parameters.cos().unwrap(), factors).unwrap();
    }
    assert_close(&flat(&on_gpu.parameters), &flat(&on_cpu.parameters), 1e-4);
}
