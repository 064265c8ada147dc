//! A trained model: the integer encoder from patches to codes, and the decoder back.

mod architecture;
mod assemble;
mod bundled;
pub(crate) mod container;
mod decode;
mod decoder;
pub(crate) mod decoders;
pub(crate) mod device;
mod encoder;
mod file;
mod fixed_point;
pub(crate) mod gpu;
#[cfg(all(test, feature = "train"))]
mod gpu_tests;
mod kernel;
pub(crate) mod lanes;
mod mlp;
pub(crate) mod network;
mod patch_codes;
pub(crate) mod pca;
pub(crate) mod residual;
mod stream;
#[cfg(test)]
mod tests;
pub(crate) mod tiles;
pub(crate) mod trellis;
pub(crate) mod weights;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use patchdex_index::Code;
use rayon::prelude::*;

pub use self::architecture::Architecture;
use self::bundled::{BUNDLED, Bundled};
pub(crate) use self::decoder::{Decoder, signs};
use self::decoders::Decoders;
pub(crate) use self::encoder::Encoder;
pub(crate) use self::file::Description;
pub(crate) use self::kernel::Instructions;
pub(crate) use self::mlp::Mlp;
pub(crate) use self::patch_codes::PatchCodes;
pub(crate) use self::stream::Encoding;
use crate::error::{FileError, RequestError, ensure};
use crate::model::weights::Branch;
use crate::photo::{Grid, PatchShape, Photo, Position, Raster, Stride};
use crate::support::files;
use crate::{Device, Error, Result, cuda};

/// An encoder and its decoder. It gives the same codes on every machine, and is cheap to clone.
#[derive(Clone)]
pub struct Model {
    parts: Arc<Parts>,
    gpu: Option<Arc<cuda::Encoder>>,
}

struct Parts {
    bytes: Cow<'static, [u8]>,
    description: Description,
    encoder: Encoder,
    /// It serves only a model without integer decoders.
    decoder: Decoder,
    /// The integer decoders in its file.
    decoders: Option<Decoders>,
    bundled: Option<&'static Bundled>,
}

/// The bundled `search` model.
impl Default for Model {
    fn default() -> Self {
        Self::open("search").expect("the bundled model is whole")
    }
}

/// Models are equal if their files are.
impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl Model {
    /// The bundled model `search` or `paper`, or else the model in the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match BUNDLED.iter().find(|bundled| path.as_os_str() == bundled.name) {
            Some(bundled) => Self::from_bytes(bundled.model_file, path),
            None if path.is_file() => Self::from_bytes(files::map(path)?.to_vec(), path),
            None => Err(Error::file(path, FileError::UnknownModel)),
        }
    }

    /// The bundled model that has this [`fingerprint`](Self::fingerprint).
    pub(crate) fn bundled(fingerprint: u32) -> Option<Self> {
        let checksum = fingerprint.to_le_bytes();
        Self::open(BUNDLED.iter().find(|bundled| bundled.model_file.ends_with(&checksum))?.name)
            .ok()
    }

    /// The model whose file holds `bytes`. Errors call it `name`.
    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>, name: &Path) -> Result<Self> {
        let bytes = bytes.into();
        let (description, branches, decoder, decoders) =
            file::read(&bytes).map_err(|problem| Error::file(name, problem))?;
        let encoder = Encoder::new(description.architecture.shape, &branches);
        let encoder = encoder.ok_or_else(|| Error::file(name, FileError::WeightOverflow))?;
        let bundled = BUNDLED.iter().find(|bundled| {
            bundled.model_file.len() == bytes.len()
                && bundled.model_file.last_chunk::<4>() == bytes.last_chunk()
        });
        let parts = Arc::new(Parts { bytes, description, encoder, decoder, decoders, bundled });
        Ok(Self { parts, gpu: None })
    }

    pub(crate) fn new(
        about: &Description,
        branches: &[Branch],
        decoder: &[f32],
        decoders: Option<&Decoders>,
    ) -> Result<Self> {
        Self::from_bytes(file::write(about, branches, decoder, decoders), Path::new(&about.name))
    }

    /// Its integer decoders, unless it was trained without them.
    fn get_decoders(&self) -> Option<&Decoders> {
        match self.parts.bundled {
            Some(bundled) => bundled.get_decoders(self.shape().values()),
            None => self.parts.decoders.as_ref(),
        }
    }

    /// The model, encoding on `device` from now on.
    pub fn on(self, device: Device) -> Result<Self> {
        let upload = |gpu| gpu::upload_encoder(&gpu, self.shape(), &self.branches()?).map(Arc::new);
        let encoder = device.gpu()?.map(upload).transpose()?;
        Ok(Self { gpu: encoder, ..self })
    }

    /// The GPU that it encodes on.
    pub(crate) fn gpu(&self) -> Option<&cuda::Card> {
        self.gpu.as_ref().map(|encoder| encoder.device())
    }

    /// Its encoder on the GPU, if it has one and so many `patches` are worth sending there.
    fn gpu_for(&self, patches: usize) -> Option<&cuda::Encoder> {
        self.gpu.as_deref().filter(|_| patches >= cuda::Encoder::MIN_PATCHES)
    }

    pub(crate) fn branches(&self) -> Result<Vec<Branch>> {
        Ok(file::read(self.bytes()).map_err(Error::other)?.1)
    }

    /// Writes the model to a safetensors file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write(path.as_ref(), self.bytes())
    }

    /// The content of the model's file.
    pub fn bytes(&self) -> &[u8] {
        &self.parts.bytes
    }

    /// The checksum of the model's file, which tells models apart.
    pub(crate) fn fingerprint(&self) -> u32 {
        self.bytes().last_chunk().map_or(0, |checksum| u32::from_le_bytes(*checksum))
    }

    /// The recipe's name and the fingerprint, such as `search-1a2b3c4d`.
    pub fn name(&self) -> String {
        format!("{}-{:08x}", self.parts.description.name, self.fingerprint())
    }

    /// The sizes of its networks.
    pub fn architecture(&self) -> &Architecture {
        &self.parts.description.architecture
    }

    /// The recipe that trained it, and what was measured at the end of training.
    pub fn training(&self) -> &serde_json::Value {
        &self.parts.description.training
    }

    /// The patches that it encodes.
    pub fn shape(&self) -> PatchShape {
        self.architecture().shape
    }

    /// The stride at which patches tile a photo: the default.
    pub fn tiling(&self) -> Stride {
        Stride::new(self.shape().side as u8).unwrap_or(Stride::MIN)
    }

    /// `photo` as the model sees it, to compare a reconstruction with: grey for a grey model.
    pub(crate) fn as_seen(&self, photo: Photo) -> Result<Photo> {
        let width = photo.width();
        let height = photo.height();
        Photo::from_pixels(width, height, photo.into_raster(self.shape()).values.into_owned())
    }

    /// The codes of `patches`, which lie one after another.
    pub fn encode_patches(&self, patches: &[u8]) -> Result<Vec<Code>> {
        let shape = self.shape();
        let (byte_count, patch_bytes) = (patches.len(), shape.values());
        ensure!(
            byte_count.is_multiple_of(patch_bytes),
            RequestError::PartialPatch { byte_count, patch_bytes }
        );
        let Some(gpu) = self.gpu_for(byte_count / patch_bytes) else {
            return Ok(self.encode_on_cpu(patches));
        };
        // Loose patches are the tiles of a photo that is one patch wide.
        let parts = patches.chunks(shape.values() << 20).filter_map(|part| {
            let side = shape.side as u32;
            let count = part.len() / shape.values();
            let grid = Grid::new(side, side * count as u32, shape, self.tiling())?;
            Some(gpu.encode(&Raster::new(part, side, shape), &grid, 0..count))
        });
        Ok(parts.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// The codes of whole patches that lie one after another, whatever the model's device.
    pub(crate) fn encode_on_cpu(&self, patches: &[u8]) -> Vec<Code> {
        self.parts.encoder.encode_patches(Instructions::fastest(), self.shape(), patches)
    }

    /// The grid of `photo` at `stride`, and the code of each of its patches.
    pub fn encode(&self, photo: &Photo, stride: Stride) -> Result<(Grid, Vec<Code>)> {
        let grid = photo.grid(self.shape(), stride)?;
        Ok((grid, self.encode_part(&photo.raster(self.shape()), &grid, 0..grid.patches())?))
    }

    /// The codes of some of a grid's patches.
    pub(crate) fn encode_part(
        &self,
        raster: &Raster,
        grid: &Grid,
        part: Range<usize>,
    ) -> Result<Vec<Code>> {
        if let Some(gpu) = self.gpu_for(part.len()) {
            return gpu.encode(raster, grid, part);
        }
        Ok(self.parts.encoder.encode(Instructions::fastest(), raster, part.len(), |task| {
            grid.positions(part.start + task.start).take(task.len()).map(|at| raster.origin(at))
        }))
    }

    /// The codes of the patches of `raster` at `positions`.
    pub(crate) fn encode_at(&self, raster: &Raster, positions: &[Position]) -> Vec<Code> {
        self.parts.encoder.encode(Instructions::fastest(), raster, positions.len(), |task| {
            positions[task].iter().map(|&at| raster.origin(at))
        })
    }

    /// The patches of `photo` at `positions`, one after another, as the model takes them.
    pub fn cut(&self, photo: &Photo, positions: &[Position]) -> Result<Vec<u8>> {
        let raster = photo.raster(self.shape());
        let side = self.shape().side as u32;
        let mut patches = Vec::with_capacity(positions.len() * self.shape().values());
        for &at in positions {
            photo.check_fits(at, side, side)?;
            raster.copy(at, &mut patches);
        }
        Ok(patches)
    }

    /// The refinement codes of a grid's patches from number `first` on, whose own codes are `codes`.
    pub(crate) fn refine_part(
        &self,
        raster: &Raster,
        grid: &Grid,
        first: usize,
        codes: &[Code],
    ) -> Result<Vec<Code>> {
        /// The patches that one thread copies out of the raster at a time.
        const TASK: usize = 1024;
        let decoders = self.require_decoders()?;
        let refine = |(task, codes): (usize, &[Code])| {
            let mut patches = Vec::with_capacity(codes.len() * self.shape().values());
            for position in grid.positions(first + task * TASK).take(codes.len()) {
                raster.copy(position, &mut patches);
            }
            decoders.refine(Instructions::fastest(), &patches, codes)
        };
        Ok(codes.par_chunks(TASK).enumerate().map(refine).collect::<Vec<_>>().concat())
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model").field("name", &self.name()).finish_non_exhaustive()
    }
}
