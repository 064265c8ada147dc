//! A `.npy` file whose items are images.

use crate::photo::npy::Npy;
use crate::photo::{Fault, Number, Samples};

/// An axis of up to this length that lies first or last in an item holds its channels.
const MAX_CHANNELS: usize = 4;
/// An array of another shape than a stack's may hold images if two of its axes are this long. Codes,
/// boxes and keypoints have shorter rows.
const MIN_IMAGE_SIDE: usize = 16;
/// The items of a stack may be images from this side on. The bundled models' patches are smaller.
const MIN_ITEM_SIDE: usize = 8;

pub(in crate::photo) struct Stack {
    array: Npy,
    number: Number,
    /// The height, width and channels of an item.
    shape: [usize; 3],
    has_channels_first: bool,
}

/// The height, width and channels of the items in an array of `shape`, if those are images.
pub(crate) fn image_shape(shape: &[usize]) -> Option<[usize; 3]> {
    let found = match *shape {
        [height, width, channels @ 1..=MAX_CHANNELS] => [height, width, channels],
        [_, height, width] => [height, width, 1],
        [_, height, width, channels @ 1..=MAX_CHANNELS] => [height, width, channels],
        [_, channels @ 1..=MAX_CHANNELS, height, width] => [height, width, channels],
        _ => return None,
    };
    let sides = MAX_CHANNELS + 1..u32::MAX as usize;
    let [height, width, _] = found;
    (sides.contains(&height) && sides.contains(&width)).then_some(found)
}

/// Whether `array` may hold images, in any layout. One of pickled objects may hold anything.
pub(super) fn may_be_images(array: &Npy) -> bool {
    let is_stack = image_shape(&array.shape)
        .is_some_and(|[height, width, _]| height.min(width) >= MIN_ITEM_SIDE);
    let long_axis_count = array.shape.iter().filter(|&&length| length >= MIN_IMAGE_SIDE).count();
    is_stack || long_axis_count >= 2 || array.dtype.contains("|O")
}

impl Stack {
    pub fn new(mut array: Npy) -> Result<Self, Fault> {
        match array.shape[..] {
            [_, _, 1..=MAX_CHANNELS] => array.shape.insert(0, 1),
            [3, height, width] => {
                return Err(Fault::Unsupported(format!(
                    "the shape (3, {height}, {width}), which is one RGB image or three grey ones; \
                     save it as (1, 3, {height}, {width}) or (3, {height}, {width}, 1)"
                )));
            }
            _ => {}
        }
        let Some((shape, number)) = image_shape(&array.shape).zip(array.number) else {
            let Npy { dtype, shape, .. } = array;
            let expected = "images are numbers of shape (N, H, W) or (N, H, W, 3)";
            return Err(Fault::Unsupported(format!("{dtype} of shape {shape:?}; {expected}")));
        };
        array.check_length().map_err(Fault::damaged)?;
        let [height, ..] = shape;
        let has_channels_first = array.shape[1] != height;
        Ok(Self { has_channels_first, array, number, shape })
    }

    pub fn len(&self) -> usize {
        self.array.shape[0]
    }

    pub fn read(&self, item: usize) -> Samples {
        let [height, width, channels] = self.shape;
        let mut bytes = self.array.read(item..item + 1).into_owned();
        if self.has_channels_first {
            let size = self.number.bytes();
            let planes: Vec<&[u8]> = bytes.chunks(height * width * size).collect();
            let values_of =
                |pixel: usize| planes.iter().flat_map(move |plane| &plane[pixel * size..][..size]);
            bytes = (0..height * width).flat_map(values_of).copied().collect();
        }
        Samples { size: (width as u32, height as u32), channels, number: self.number, bytes }
    }
}
