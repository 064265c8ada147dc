//! Encodes, indexes, searches and decodes millions of patches, and draws what it finds.
//!
//! `cargo run --release --example tour [FOLDER]` uses the sample photos, or those in `FOLDER`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use image::RgbImage;
use image::imageops::{self, FilterType};
use imageproc::geometric_transformations::{Border, Interpolation, Projection, warp_into};
use patchdex::collection::{Entry, Queries};
use patchdex::render::{self, SheetRow};
use patchdex::{Collection, Dataset, Error, Model, Photo, Position, Result, quality};

fn main() -> std::process::ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let photos = std::env::args_os().nth(1).map_or(root.join("examples/photos"), PathBuf::from);
    tour(&photos, &root.join("target/tour")).map_or_else(
        |error| {
            eprintln!("error: {error}");
            1.into()
        },
        |()| 0.into(),
    )
}

fn tour(folder: &Path, out: &Path) -> Result<()> {
    let photos = index(folder, &out.join("photos.pdx"))?;
    let cat = photos.find("chelsea.png".as_ref()).ok();
    let entries = photos.entries()?;
    let largest = || entries.iter().max_by_key(|entry| entry.patches().min(1 << 20));
    let entry = cat.or_else(largest).ok_or_else(|| Error::other("no photo could be read"))?;
    let photo = photos.picture(entry)?;
    for (name, picture) in [
        ("nearest.png", query(&photos, entry, &photo)?),
        ("decoded.png", decode(photos.model(), &photo)?),
        ("located.png", locate(&photos, &photo)?),
    ] {
        picture.save(out.join(name))?;
        println!("Wrote {}", out.join(name).display());
    }
    Ok(())
}

/// Every patch of a few photos; of many, only their tiles.
fn index(folder: &Path, path: &Path) -> Result<Collection> {
    let bytes: u64 = Dataset::find([folder])?.sources.iter().map(|source| source.size()).sum();
    let _ = std::fs::remove_dir_all(path);
    let start = Instant::now();
    let stride = if bytes < 5_000_000 { 1 } else { 5 };
    let photos = Collection::builder(path).stride(stride).add(folder)?.commit()?;
    let info = photos.info();
    let seconds = start.elapsed().as_secs_f64();
    let millions = info.patches as f64 / 1e6;
    let megabytes = info.bytes / 1_000_000;
    println!(
        "Indexed {millions:.1} million patches of {} photos in {seconds:.1} s ({megabytes} MB).",
        info.photos
    );
    Ok(photos)
}

/// The nearest patches in other photos: of every tile, and of four on a contact sheet.
fn query(photos: &Collection, entry: &Entry, photo: &Photo) -> Result<Photo> {
    let model = photos.model();
    let own: Vec<String> = (photos.entry_count() > 1)
        .then(|| entry.path().display().to_string())
        .into_iter()
        .collect();
    let (grid, codes) = model.encode(photo, model.tiling())?;
    let codes = &codes[..codes.len().min(10_000)];
    let start = Instant::now();
    photos.nearest(codes).filter(&[], &own)?.run()?;
    let each = start.elapsed().as_secs_f64() * 1e6 / codes.len() as f64;
    println!("Found the exact 10 nearest of {} patches in {each:.0} µs each.", codes.len());

    let mut rows = Vec::new();
    for (across, down) in [(38, 34), (71, 47), (57, 82), (14, 18)] {
        let at = grid.cell(grid.columns() * across / 100, grid.rows() * down / 100);
        let mut row = SheetRow::of_photo(photo, at, model.shape().side)?;
        row.hits = photos
            .nearest(Queries::Patch(photo.patch_at(at.x, at.y)?))
            .filter(&[], &own)?
            .k(8)
            .per_image(3)
            .run()?;
        rows.push(row);
    }
    render::contact_sheet(photos, &rows)
}

/// The photo rebuilt from the codes of its tiles, and from those with their refinement codes.
fn decode(model: &Model, photo: &Photo) -> Result<Photo> {
    /// The size of the part that is also shown enlarged, and by how much.
    const DETAIL: (u32, u32) = (150, 75);
    const ZOOM: u32 = 3;
    let (grid, codes) = model.encode(photo, model.tiling())?;
    let refinements = model.refine(photo, &grid, &codes)?;
    let plain = model.decode(&grid, &codes)?;
    let refined = model.decode_refined(&grid, &codes, &refinements)?;
    let describe = |name: &str, decoded: &Photo| {
        let label = format!("{name}: {:.1} dB", quality::psnr(photo, decoded)?);
        println!("The photo, {label}.");
        Ok::<_, Error>(label)
    };
    let (width, height) = (DETAIL.0.min(photo.width()), DETAIL.1.min(photo.height()));
    let corner = Position { x: (photo.width() - width) / 3, y: (photo.height() - height) / 3 };
    let append_detail = |photo: &Photo| {
        let whole = photo.shrunk(ZOOM * DETAIL.0);
        let detail = photo.crop(corner, width, height)?;
        let detail =
            imageops::resize(detail.image(), ZOOM * width, ZOOM * height, FilterType::Nearest);
        let mut panel =
            RgbImage::new(whole.width().max(detail.width()), whole.height() + detail.height());
        imageops::replace(&mut panel, whole.image(), 0, 0);
        imageops::replace(&mut panel, &detail, 0, whole.height().into());
        Ok::<_, Error>(Photo::from(panel))
    };
    Ok(render::side_by_side(&[
        ("original", &append_detail(photo)?),
        (&describe("from 96 bits a tile", &plain)?, &append_detail(&plain)?),
        (&describe("with refinement codes", &refined)?, &append_detail(&refined)?),
    ]))
}

/// A crop that was turned by an odd angle and enlarged, and where it is found.
fn locate(photos: &Collection, photo: &Photo) -> Result<Photo> {
    const DEGREES: f32 = 37.0;
    const ZOOM: f32 = 1.5;
    let side = (photo.width().min(photo.height()) / 2).min(300);
    let middle = (photo.width() as f32 * 0.42, photo.height() as f32 * 0.42);
    let to_crop = Projection::translate(side as f32 / 2.0, side as f32 / 2.0)
        * Projection::scale(ZOOM, ZOOM)
        * Projection::rotate(DEGREES.to_radians())
        * Projection::translate(-middle.0, -middle.1);
    let mut crop = RgbImage::new(side, side);
    warp_into(photo.image(), to_crop, Interpolation::Bicubic, Border::Replicate, &mut crop);
    let crop = Photo::from(crop);
    let location = photos.locate(&crop)?;
    let Some(place) = location.places().first() else {
        println!("The crop gave {}.", location.status());
        return Ok(crop);
    };
    println!(
        "Located an enlarged crop in {} at {},{}, turned by {:.1}°.",
        place.path.display(),
        place.area.x,
        place.area.y,
        place.geometry.angle
    );
    render::located(photos, &crop, place)
}
