//! The kernels against the CPU. With the `cuda` feature they need a GPU; without, they are emulated.

use patchdex_index::{Code, IdSet};

use candle_core::{DType, Tensor};

use super::{Array, CodesOnCard, Scan, TRAINING, nearest_patches, open};
use crate::index::Table;
use crate::model::gpu::upload_encoder;
use crate::support::nearest::Neighbourhood;
use crate::{Collection, Device, Model, Photo, Position, Stride};

fn cat(width: u32, height: u32) -> Photo {
    let cat =
        Photo::from_bytes(include_bytes!("../../examples/photos/chelsea.png"), u64::MAX).unwrap();
    cat.crop(Position { x: 100, y: 60 }, width, height).unwrap()
}

#[test]
#[cfg(feature = "cuda")]
fn every_kernel_compiles() {
    let encoder = |name| {
        let model = Model::open(name).unwrap();
        let branches = model.branches().unwrap();
        let counts = [branches.len(), branches[0].hidden.len(), branches[0].output.len()];
        super::encoder::program(model.shape(), counts)
    };
    for program in [super::TRAINING, super::program::SEARCH, encoder("search"), encoder("paper")] {
        assert!(super::driver::compile(&program, (7, 5)).unwrap().starts_with(b"\x7fELF"));
    }
}

#[test]
#[cfg_attr(not(feature = "cuda"), ignore = "needs a GPU, or a C++ compiler to emulate one")]
fn photos_get_the_bits_of_the_cpu_at_any_stride_and_in_any_part() {
    let photo = cat(43, 29);
    for model in ["search", "paper"].map(|name| Model::open(name).unwrap()) {
        let on_gpu =
            upload_encoder(&open().unwrap(), model.shape(), &model.branches().unwrap()).unwrap();
        for stride in [1, 5, 7].map(|stride| Stride::new(stride).unwrap()) {
            let (grid, expected) = model.encode(&photo, stride).unwrap();
            for part in [0..grid.patches(), 3..4, 9..30, grid.patches() - 2..grid.patches(), 5..5] {
                assert!(
                    on_gpu.encode(&photo.raster(model.shape()), &grid, part.clone()).unwrap()
                        == expected[part]
                );
            }
        }
    }
}

#[test]
#[cfg_attr(not(feature = "cuda"), ignore = "needs a GPU, or a C++ compiler to emulate one")]
fn hits_are_the_cpus_in_the_same_order_across_chunks() {
    let model = Model::default();
    let device = open().unwrap();
    let codes = model.encode(&cat(100, 70), Stride::MIN).unwrap().1.repeat(2);
    let index = Table::in_memory(&codes).unwrap();
    let queries: Vec<Code> = codes
        .iter()
        .step_by(401)
        .enumerate()
        .map(|(i, &code)| code ^ Code::from_bits(i as u128))
        .collect();
    let on_card = &CodesOnCard::default();
    let some = IdSet::from_iter([3..10, 1000..9001]);
    for (k, radius, ids) in
        [(10, 96, index.ids()), (1, 96, some.clone()), (128, 9, some), (128, 96, (5..8).into())]
    {
        let expected = index.search().k(k).radius(radius).only(&ids).many(&queries).unwrap();
        let scan = Scan { device: &device, index: &index, on_card, ids, k, radius };
        assert_eq!(scan.run(&queries).unwrap(), expected);
        assert_eq!(scan.run_in_chunks(&queries, 2999).unwrap(), expected);
        let uploads = on_card.uploads();
        assert_eq!(scan.run_in_chunks(&queries, 2999).unwrap(), expected);
        assert!(!uploads.is_empty() && on_card.uploads() == uploads, "the codes stay on the card");
    }
}

#[test]
#[cfg_attr(not(feature = "cuda"), ignore = "needs a GPU, or a C++ compiler to emulate one")]
fn a_collection_answers_the_same_on_both_devices() {
    let photo = cat(150, 100);
    let model = Model::default();
    let codes = model.encode(&cat(30, 20), Stride::MIN).unwrap().1;
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("cat.png");
    let index = directory.path().join("index");
    photo.save(&file).unwrap();
    let collection = Collection::builder(&index).add(file).unwrap().commit().unwrap();
    let on_gpu = Collection::open(&index).unwrap().on(Device::Cuda).unwrap();
    let many_patches = cat(100, 70);
    assert!(
        on_gpu.model().encode(&many_patches, Stride::MIN).unwrap()
            == model.encode(&many_patches, Stride::MIN).unwrap()
    );
    for k in [7, 500] {
        assert_eq!(
            on_gpu.nearest(&codes[..]).k(k).run().unwrap(),
            collection.nearest(&codes[..]).k(k).run().unwrap()
        );
    }
}

#[test]
#[cfg_attr(not(feature = "cuda"), ignore = "needs a GPU, or a C++ compiler to emulate one")]
fn pixel_neighbours_are_as_near_as_the_cpus() {
    let photo = cat(200, 100);
    let patches = &photo.image().as_raw()[..700 * 75];
    let distances = |found: Vec<Vec<(u32, u32)>>| -> Vec<u32> {
        found.concat().iter().map(|pair| pair.0).collect()
    };
    let expected =
        Neighbourhood::new(patches, 75).nearest(&patches[..90 * 75], 12, 700, &()).unwrap();
    let found = nearest_patches(&open().unwrap(), (patches, 75), 90, (12, 700), &()).unwrap();
    assert!((0..).zip(&found).all(|(own, list)| list[0] == (0, own)));
    assert_eq!(distances(found), distances(expected));
}

#[test]
fn a_kernel_refuses_arrays_of_another_type_or_length() {
    let tensor = Tensor::zeros((2, 3), DType::F32, &candle_core::Device::Cpu).unwrap();
    let turned = tensor.t().unwrap();
    for (array, complaint) in [
        (Array(&tensor, DType::U32, 6), "6 values of U32"),
        (Array(&tensor, DType::F32, 7), "7 values of F32"),
        (Array(&turned, DType::F32, 6), "contiguous"),
    ] {
        // SAFETY: no thread runs.
        let error = unsafe { TRAINING.run("adamw", 0, &[], &[array]) }.unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
}
