//! The principal components of patches, and the whitening that the neighbour loss trains on.

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::model::Mlp;
use crate::support::matrix::Matrix;

/// How far patches are whitened: each principal component is divided by `(variance + floor)^power`,
/// for pixels in 0..1.
#[derive(Clone, Copy)]
pub(crate) struct Strength {
    power: f64,
    floor: f64,
}

impl Strength {
    /// Full whitening, a power of 0.5, gives worse recall: pixel distance is mostly in the strong
    /// components.
    pub const TILES: Self = Self { power: 0.05, floor: 1e-4 };
    /// The strong components of keypoint patches are alike in all, and the weak ones tell them apart.
    pub const KEYPOINTS: Self = Self { power: 0.35, floor: 1e-3 };
    /// The components keep their sizes, so that distances do.
    pub const NONE: Self = Self { power: 0.0, floor: 0.0 };
}

/// The mean and covariance of the rows of a matrix.
pub(crate) struct Moments {
    pub mean: Vec<f64>,
    pub covariance: DMatrix<f64>,
}

impl Moments {
    pub fn of<T: Copy + Sync + Into<f64>>(rows: &[T], width: usize) -> Self {
        let count = (rows.len() / width) as f64;
        let mut mean = vec![0.0; width];
        for row in rows.chunks(width) {
            mean.iter_mut().zip(row).for_each(|(mean, &value)| *mean += value.into());
        }
        mean.iter_mut().for_each(|mean| *mean /= count);
        let product = |rows: &[T]| {
            let centre = |(&value, mean): (&T, &f64)| (value.into() - mean) as f32;
            let rows: Vec<f32> = rows.iter().zip(mean.iter().cycle()).map(centre).collect();
            let product = Matrix::new(&rows, width).t().times(Matrix::new(&rows, width));
            DMatrix::from_iterator(width, width, product.into_iter().map(f64::from))
        };
        let products: Vec<_> = rows.par_chunks(width * 2048).map(product).collect();
        Self { covariance: products.iter().sum::<DMatrix<f64>>() / count, mean }
    }
}

/// An affine map from a patch's bytes to the network's input, as a one-layer MLP.
pub(crate) struct Whitening {
    pub mlp: Mlp,
    pub parameters: Vec<f32>,
}

impl Whitening {
    /// The paper's preprocessing: none but scaling to 0..1.
    pub fn none(width: usize) -> Self {
        Self::new(&DMatrix::from_diagonal_element(width, width, 1.0 / 255.0), &vec![0.0; width])
    }

    /// Centres patches and projects them on their principal components, strongest first.
    pub fn of(patches: &[u8], width: usize, Strength { power, floor }: Strength) -> Self {
        let Moments { mean, covariance } = Moments::of(patches, width);
        let eigen = (covariance / (255.0 * 255.0)).symmetric_eigen();
        let mut order: Vec<usize> = (0..width).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let weight = |input: usize, output: usize| {
            let variance = eigen.eigenvalues[order[output]].max(0.0);
            eigen.eigenvectors[(input, order[output])] * (variance + floor).powf(-power) / 255.0
        };
        Self::new(&DMatrix::from_fn(width, width, weight), &mean)
    }

    fn new(weights: &DMatrix<f64>, mean: &[f64]) -> Self {
        let biases = -DMatrix::from_row_slice(1, mean.len(), mean) * weights;
        let parameters = weights.transpose().iter().chain(&biases).map(|&v| v as f32).collect();
        Self { mlp: Mlp(vec![mean.len(); 2]), parameters }
    }

    /// The same for only the first `count` components.
    pub fn truncated(&self, count: usize) -> Self {
        let width = self.mlp.inputs();
        let own = |row: &[f32]| {
            (0..count).map(|axis| row.get(axis).copied().unwrap_or(0.0)).collect::<Vec<_>>()
        };
        Self {
            mlp: Mlp(vec![width, count]),
            parameters: self.parameters.chunks(width).flat_map(own).collect(),
        }
    }

    /// The parameters of a branch that gives on raw bytes what `branch` gives on whitened patches.
    pub fn fold(&self, mlp: &Mlp, branch: &[f32]) -> Vec<f32> {
        let width = mlp.0[0];
        let hidden = mlp.0[1];
        // With its biases as a last row, the whitening times the weights gives both new parts.
        let weights = Matrix::new(&branch[..width * hidden], hidden);
        let mut folded = branch.to_vec();
        folded[..width * hidden].fill(0.0);
        let first = &mut folded[..(width + 1) * hidden];
        Matrix::new(&self.parameters, width).multiply(weights, first, true);
        folded
    }
}
