//! Pictures and pages of regions: crops in their photos, and pairs of outlines.

use std::path::Path;

use image::{ImageFormat, imageops};

use super::{Block, Canvas, Figure, Page, side_by_side};
use crate::photo::SkipReport;
use crate::region::{Geometry, Location, Place, Rect, Repeat, Transform};
use crate::snapshot::FileState;
use crate::snapshot::Snapshot;
use crate::support::macros::impl_debug;
use crate::{Photo, Result};

/// The longest side of a photo on a page, and the most matches on one.
const SHOWN_SIDE: u32 = 520;
const MAX_SHOWN: usize = 500;
/// An outline is this thick, and one pixel more for each so many of the picture's longest side.
const MIN_THICKNESS: u32 = 2;
const SIDE_PER_THICKNESS: u32 = 1000;
const COLOURS: [[u8; 3]; 6] =
    [Canvas::MARK, [0, 200, 255], [255, 210, 0], [60, 230, 90], [200, 100, 255], [255, 140, 0]];

/// The corners of a region.
type Outline = Vec<[f64; 2]>;

/// `photo`, shrunk to at most `longest` pixels, with each outline in the colour of its number.
fn outlined(
    photo: &Photo,
    outlines: impl IntoIterator<Item = (usize, Outline)>,
    longest: u32,
) -> Photo {
    let shown = photo.shrunk(longest);
    let scale = f64::from(shown.width()) / f64::from(photo.width());
    let mut canvas = Canvas::new(shown.width(), shown.height());
    canvas.paste(&shown, (0, 0), 1);
    let thickness = MIN_THICKNESS + shown.width().max(shown.height()) / SIDE_PER_THICKNESS;
    for (number, outline) in outlines {
        let corners: Outline = outline.iter().map(|corner| corner.map(|at| at * scale)).collect();
        canvas.outline(&corners, COLOURS[number % COLOURS.len()], thickness);
    }
    canvas.finish()
}

/// An indexed photo with an outline on it, and its `caption`, which says so if the photo is rebuilt.
fn marked(
    snapshot: &Snapshot,
    entry: usize,
    outline: Outline,
    mut caption: String,
) -> Result<(Photo, String)> {
    let entry = snapshot.entry(entry);
    let (photo, remark) = match snapshot.original(entry) {
        Some(photo) => (photo, ""),
        None => (snapshot.decode(entry, &())?, " Rebuilt from its codes."),
    };
    if snapshot.file_state(entry) == FileState::Changed {
        caption += " Its file has changed since.";
    }
    caption += remark;
    Ok((outlined(&photo, [(0, outline)], SHOWN_SIDE), caption))
}

fn describe(area: Rect) -> String {
    format!("{}×{} at {},{}", area.width, area.height, area.x, area.y)
}

/// What was done to a region, in words.
pub(super) fn changes(scale: f32, transform: Transform, geometry: &Geometry) -> String {
    let mirrored = if transform.mirrors() { "mirrored, " } else { "" };
    // Adding zero turns -0 into 0.
    format!("{mirrored}turned {} degrees, scale {scale:.2}", geometry.angle.round() + 0.0)
}

/// Adds a row of photos, each with its caption.
fn add_figures(page: &mut Page, pictures: &[(Photo, String)]) -> Result<()> {
    let encode = |(photo, caption): &(Photo, String)| {
        Ok(Figure::new("image/jpeg", &photo.to_bytes(ImageFormat::Jpeg)?, caption))
    };
    page.add_block(Block::Figures(pictures.iter().map(encode).collect::<Result<_>>()?));
    Ok(())
}

/// A crop beside the photo that it was found in, with its outline.
pub fn located(snapshot: &Snapshot, crop: &Photo, place: &Place) -> Result<Photo> {
    let photo = snapshot.picture(snapshot.entry(place.entry))?;
    let photo = outlined(&photo, [(0, place.geometry.corners.clone())], SHOWN_SIDE);
    let name = place.path.file_name().unwrap_or_default().to_string_lossy();
    let label = format!("{name}: {}", changes(place.scale, place.transform, &place.geometry));
    Ok(side_by_side(&[("crop", &crop.shrunk(SHOWN_SIDE)), (&label, &photo)]))
}

/// `photo` with each pair of repeated regions in a colour of its own.
pub fn repeated(photo: &Photo, repeats: &[Repeat]) -> Photo {
    let outlines = repeats.iter().enumerate().flat_map(|(number, Repeat { geometry, .. })| {
        [(number, geometry.corners.clone()), (number, geometry.mapped_corners())]
    });
    outlined(photo, outlines, u32::MAX)
}

/// One self-contained HTML page of matches, side by side with their outlines.
pub struct Report {
    page: Page,
    matches: usize,
}

impl_debug!(Report { matches });

impl Report {
    /// An empty page.
    pub fn new(title: &str) -> Self {
        Self { page: Page::new(title), matches: 0 }
    }

    /// Adds a line of text.
    pub fn add_line(&mut self, text: &str) {
        self.page.add_block(Block::Paragraph(text.into()));
    }

    /// Lists the files that were not read.
    pub fn add_account(&mut self, account: &SkipReport) {
        self.page.add_skipped(account);
    }

    /// Counts a match, and tells whether there is still room to show it.
    fn admit(&mut self) -> bool {
        self.matches += 1;
        self.matches <= MAX_SHOWN
    }

    /// Adds a crop and the places where it was found.
    pub fn add_location(
        &mut self,
        snapshot: &Snapshot,
        (name, crop): (&Path, &Photo),
        location: &Location,
    ) -> Result<()> {
        self.page.add_block(Block::Heading(format!(
            "{}: {}",
            name.to_string_lossy(),
            location.status()
        )));
        let mut pictures = Vec::new();
        if self.matches < MAX_SHOWN {
            let caption = format!("The crop, {}×{}", crop.width(), crop.height());
            pictures.push((crop.shrunk(SHOWN_SIDE), caption));
        }
        for place in location.places() {
            if !self.admit() {
                continue;
            }
            let path = place.path.to_string_lossy();
            let area = describe(place.area);
            let changes = changes(place.scale, place.transform, &place.geometry);
            let caption = format!("{path}: {area}, {changes}. Score {:.1}.", place.score);
            let outline = place.geometry.corners.clone();
            pictures.push(marked(snapshot, place.entry, outline, caption)?);
        }
        add_figures(&mut self.page, &pictures)
    }

    /// Adds the repeated regions of a photo, each pair side by side.
    pub fn add_repeats(
        &mut self,
        (name, photo): (&Path, &Photo),
        repeats: &[Repeat],
    ) -> Result<()> {
        self.page.add_block(Block::Heading(format!(
            "{}: {} repeated",
            name.to_string_lossy(),
            repeats.len()
        )));
        let marked = repeated(photo, repeats);
        if !repeats.is_empty() && self.matches < MAX_SHOWN {
            add_figures(
                &mut self.page,
                &[(marked.shrunk(2 * SHOWN_SIDE), "Each pair has a colour.".into())],
            )?;
        }
        let cut_out = |area: Rect| {
            let part = imageops::crop_imm(marked.image(), area.x, area.y, area.width, area.height);
            (Photo::from(part.to_image()).shrunk(SHOWN_SIDE), describe(area))
        };
        for repeat in repeats {
            if !self.admit() {
                continue;
            }
            let changes = changes(repeat.scale, repeat.transform, &repeat.geometry);
            self.page.add_block(Block::Paragraph(format!(
                "The second is {changes}. Score {:.1}.",
                repeat.score
            )));
            add_figures(&mut self.page, &[cut_out(repeat.a), cut_out(repeat.b)])?;
        }
        Ok(())
    }

    /// Writes the page.
    pub fn save(self, path: &Path) -> Result<()> {
        crate::support::files::write(path, self.html().as_bytes())
    }

    /// The page.
    pub fn html(mut self) -> String {
        if self.matches > MAX_SHOWN {
            self.page.add_block(Block::Heading(format!(
                "The first {MAX_SHOWN} of {} matches are shown.",
                self.matches
            )));
        }
        self.page.to_string()
    }
}
