//! One file at a time: each is read as a viewer shows it, or refused with the cause.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ImageBuffer, ImageEncoder, ImageFormat, Luma, Rgb, RgbImage, Rgba, RgbaImage,
};
use moxcms::ColorProfile;
use patchdex::photo::Fault;
use patchdex::{Photo, quality};
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;

use crate::{TestDirectory, cut, jpeg};

fn read(bytes: &[u8]) -> Result<Photo, Fault> {
    Photo::from_bytes(bytes, Photo::MAX_PIXELS)
}

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn png_with(image: &RgbImage, profile: Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    encoder.set_icc_profile(profile).unwrap();
    image.write_with_encoder(encoder).unwrap();
    bytes
}

fn tiff<C: colortype::ColorType>(
    size: (u32, u32),
    values: &[C::Inner],
    palette: Option<&[u16]>,
) -> Vec<u8>
where
    [C::Inner]: tiff::encoder::TiffValue,
{
    let mut bytes = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut bytes).unwrap();
    let mut image = encoder.new_image::<C>(size.0, size.1).unwrap();
    if let Some(palette) = palette {
        image.encoder().write_tag(Tag::PhotometricInterpretation, 3u16).unwrap();
        image.encoder().write_tag(Tag::ColorMap, palette).unwrap();
    }
    image.write_data(values).unwrap();
    bytes.into_inner()
}

#[test]
fn the_eight_orientations_come_upright_and_a_broken_block_is_ignored() {
    let upright = cut("chelsea.png", (100, 80), (64, 40));
    let with_exif = |stored: &DynamicImage, exif: Vec<u8>| {
        let mut bytes = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut bytes, 98);
        encoder.set_exif_metadata(exif).unwrap();
        stored.write_with_encoder(encoder).unwrap();
        read(&bytes).unwrap()
    };
    for (tag, inverse) in (1..=8).zip([1, 2, 3, 4, 5, 8, 7, 6]) {
        let mut stored = DynamicImage::from(upright.image().clone());
        stored.apply_orientation(Orientation::from_exif(inverse).unwrap());
        let exif =
            [&b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"[..], &[tag, 0, 0, 0, 0, 0, 0, 0]]
                .concat();
        assert!(
            quality::psnr(&with_exif(&stored, exif), &upright).unwrap() > 38.0,
            "orientation {tag}"
        );
    }
    let broken = with_exif(&upright.image().clone().into(), b"II*\0\xff\xff\xff\x7f junk".into());
    assert!(quality::psnr(&broken, &upright).unwrap() > 38.0);
}

#[test]
fn black_drawings_on_transparency_are_shown_on_white() {
    let drawing = |line: u32| {
        RgbaImage::from_fn(9, 9, |x, _| {
            Rgba([
                0,
                0,
                0,
                if x == line {
                    255
                } else if x == 8 {
                    128
                } else {
                    0
                },
            ])
        })
    };
    for format in [ImageFormat::Png, ImageFormat::WebP, ImageFormat::Tiff] {
        let [a, b] = [2, 5].map(|line| read(&encode(drawing(line), format)).unwrap());
        assert_eq!([2, 5, 8].map(|x| a.image()[(x, 0)].0), [[0; 3], [255; 3], [127; 3]]);
        assert!(a != b);
    }
}

#[test]
fn one_picture_in_every_lossless_form_has_the_same_pixels() {
    let grey =
        DynamicImage::from(cut("astronaut.png", (180, 60), (37, 29)).image().clone()).grayscale();
    let expected = grey.to_rgb8();
    let size = (37, 29);
    let indices: Vec<u8> = grey.as_bytes().iter().map(|value| !value).collect();
    let palette: Vec<u16> = (0..768).map(|i| (255 - i % 256) * 257).collect();
    let mut forms = vec![
        encode(grey.clone(), ImageFormat::Png),
        encode(grey.to_luma16(), ImageFormat::Png),
        encode(grey.to_rgba16(), ImageFormat::Png),
        encode(grey.to_rgb16(), ImageFormat::Tiff),
        encode(grey.to_rgb32f(), ImageFormat::Tiff),
        encode(expected.clone(), ImageFormat::Gif),
        tiff::<colortype::Gray8>(size, &indices, Some(&palette)),
        png_with(&expected, ColorProfile::new_srgb().encode().unwrap()),
        png_with(&expected, b"not a profile".into()),
    ];
    let formats = [
        ImageFormat::Png,
        ImageFormat::Tiff,
        ImageFormat::WebP,
        ImageFormat::Bmp,
        ImageFormat::Pnm,
    ];
    forms.extend(formats.map(|format| encode(expected.clone(), format)));
    for (number, form) in forms.iter().enumerate() {
        assert!(read(form).unwrap().image() == &expected, "form {number}");
    }
}

#[test]
fn wide_gamuts_and_inks_give_the_colours_that_a_viewer_shows() {
    let near = |photo: Photo, expected: [u8; 3]| {
        let found = photo.image()[(0, 0)].0;
        assert!(
            found.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 3),
            "{found:?} is not {expected:?}"
        );
    };
    // sRGB's pure red in Adobe RGB, and its pure green in Display P3.
    for (profile, stored, shown) in [
        (ColorProfile::new_adobe_rgb(), [219, 0, 0], [255, 0, 0]),
        (ColorProfile::new_display_p3(), [117, 251, 76], [0, 255, 0]),
    ] {
        near(
            read(&png_with(&RgbImage::from_pixel(8, 8, Rgb(stored)), profile.encode().unwrap()))
                .unwrap(),
            shown,
        );
    }
    near(read(&tiff::<colortype::CMYK8>((1, 1), &[255, 0, 128, 51], None)).unwrap(), [0, 204, 102]);
}

#[test]
fn deep_values_are_stretched_to_their_range_whatever_else_is_among_them() {
    let ramp = |low: f32, high: f32| -> Vec<f32> {
        (0..10_000).map(|i| low + (high - low) * (i % 100) as f32 / 99.0).collect()
    };
    let size = (100, 100);
    let mut hot: Vec<u16> = ramp(7700.0, 7900.0).iter().map(|&value| value as u16).collect();
    hot[9_000..9_010].fill(60_000);
    let mut holes = ramp(-0.003, 0.01);
    holes[8_000..9_000].fill(f32::NAN);
    holes[9_000..].fill(-9999.0);
    let twelve_bits = ImageBuffer::from_fn(100, 100, |x, _| Luma([x as u16 * 41]));
    let signed: Vec<i16> = ramp(-1000.0, 400.0).iter().map(|&value| value as i16).collect();
    for (number, bytes) in [
        encode(twelve_bits, ImageFormat::Png),
        tiff::<colortype::Gray16>(size, &hot, None),
        tiff::<colortype::GrayI16>(size, &signed, None),
        tiff::<colortype::Gray32Float>(size, &holes, None),
    ]
    .iter()
    .enumerate()
    {
        let photo = read(bytes).unwrap();
        for (x, expected) in [(0, 0), (33, 85), (99, 255)] {
            assert!(photo.image()[(x, 0)][0].abs_diff(expected) <= 2, "form {number} at {x}");
        }
    }
}

#[test]
fn a_deep_copy_of_a_dark_picture_keeps_its_values() {
    let dark: Vec<u16> = (0..60).collect();
    let times = |factor: u16| dark.iter().map(|value| value * factor).collect::<Vec<_>>();
    let floats: Vec<f32> = dark.iter().map(|&value| f32::from(value) / 255.0).collect();
    let copies =
        [1, 256, 257].map(|factor| tiff::<colortype::Gray16>((60, 1), &times(factor), None));
    for bytes in copies.into_iter().chain([tiff::<colortype::Gray32Float>((60, 1), &floats, None)])
    {
        let found = read(&bytes).unwrap();
        assert!(found.image().pixels().map(|pixel| u16::from(pixel[0])).eq(0..60));
    }
}

#[test]
fn a_file_cut_short_is_refused_in_every_format() {
    let photo = cut("coffee.png", (100, 100), (120, 90));
    let formats = [
        ImageFormat::Png,
        ImageFormat::Tiff,
        ImageFormat::WebP,
        ImageFormat::Bmp,
        ImageFormat::Pnm,
        ImageFormat::Gif,
    ];
    for whole in formats
        .map(|format| encode(photo.image().clone(), format))
        .into_iter()
        .chain([jpeg(&photo, 90)])
    {
        for share in [2, 50, 90] {
            assert_eq!(
                read(&whole[..whole.len() * share / 100]).unwrap_err().cause(),
                "damaged",
                "{:?}",
                &whole[..4]
            );
        }
    }
}

#[test]
fn harmless_flaws_in_a_jpeg_change_nothing() {
    let whole = jpeg(&cut("coffee.png", (100, 100), (120, 90)), 90);
    let trailing = [&whole[..], b"a phone's motion clip"].concat();
    let littered = [&whole[..20], &[0; 5], &whole[20..]].concat();
    let unfinished = [&whole[..whole.len() / 2], &vec![0; whole.len()]].concat();
    assert_eq!(read(&unfinished).unwrap_err().cause(), "damaged");
    let padded = [&whole[..], &[0; 500]].concat();
    for flawed in [&padded, &trailing, &littered, &whole[..whole.len() - 2]] {
        assert!(read(flawed) == read(&whole), "{:?}", read(flawed));
    }
}

#[test]
fn a_tiny_file_that_declares_billions_of_pixels_is_refused_at_once() {
    let directory = TestDirectory::new();
    let photo = cut("coffee.png", (0, 0), (8, 8));
    let mut as_jpeg = jpeg(&photo, 90);
    let mut as_png = encode(photo.image().clone(), ImageFormat::Png);
    let frame = as_jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    as_jpeg[frame + 5..frame + 9].copy_from_slice([60_000u16.to_be_bytes(); 2].as_flattened());
    as_png[16..24].copy_from_slice([60_000u32.to_be_bytes(); 2].as_flattened());
    let checksum = crc32fast::hash(&as_png[12..29]);
    as_png[29..33].copy_from_slice(&checksum.to_be_bytes());
    for bytes in [as_jpeg, as_png, b"P6 60000 60000 255 ".into()] {
        directory.write("huge.img", bytes);
        directory
            .refuses("encode huge.img -o x.pdxc", &["60000×60000", "268435456", "--max-pixels"]);
    }
    directory.save("small.png", &photo);
    directory.refuses("encode small.png -o x.pdxc --max-pixels 63", &["8×8"]);
}

#[test]
#[cfg(not(feature = "heif"))]
fn heic_and_avif_name_the_feature_that_reads_them() {
    for brand in ["heic", "avif"] {
        assert!(
            read(format!("\0\0\0\x18ftyp{brand}\0\0\0\0").as_bytes())
                .unwrap_err()
                .to_string()
                .contains("--features heif")
        );
    }
}
