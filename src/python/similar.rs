//! A collection's searches for more than a patch: fields, lookalikes and the places of a crop.

use std::path::Path;

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::{Flat, Image, Table, job, pixels};
use crate::collection::Query;
use crate::render::{self, Report};
use crate::rows::{LookalikeRow, PlaceRow};
use crate::{Collection, Photo, Stride};

#[derive(IntoPyObject)]
pub(super) struct Field<'py> {
    /// The rows, columns and `k` of the three arrays.
    shape: (usize, usize, usize),
    ids: Flat<'py, u64>,
    hamming: Flat<'py, u8>,
    rmse: Option<Flat<'py, f32>>,
    /// The image painted from the hits, if that was asked for.
    painted: Option<Image<'py>>,
}

pub(super) fn field<'py>(
    py: Python<'py>,
    collection: &Collection,
    query: Query,
    image: &Photo,
    stride: Stride,
    paint: bool,
) -> PyResult<Field<'py>> {
    let (field, painted) = job::run(py, None, |progress| {
        let field = query.progress(progress).field(image, stride)?;
        let painted = if paint { Some(collection.rebuild(&field, progress)?) } else { None };
        Ok((field, painted))
    })?;
    Ok(Field {
        shape: (field.grid.rows(), field.grid.columns(), field.k),
        ids: field.ids.into_pyarray(py),
        hamming: field.hamming.into_pyarray(py),
        rmse: field.rmse.map(|rmse| rmse.into_pyarray(py)),
        painted: painted.map(|painted| pixels(py, painted)).transpose()?,
    })
}

#[derive(IntoPyObject)]
pub(super) struct Lookalikes<'py> {
    hits: Table,
    /// A warning if their files have changed.
    warning: Option<String>,
    /// A picture of them, if that was asked for.
    sheet: Option<Image<'py>>,
}

pub(super) fn lookalikes<'py>(
    py: Python<'py>,
    collection: &Collection,
    query: Query,
    region: Photo,
    draw: bool,
) -> PyResult<Lookalikes<'py>> {
    let (hits, warning, sheet) = job::run(py, None, |progress| {
        let hits = query.progress(progress).similar(&region)?;
        let table = Table::new(LookalikeRow::from_hits(0, &hits))
            .with_paths("path", hits.iter().map(|hit| hit.path));
        let warning = collection.describe_changes(hits.iter().map(|hit| hit.entry));
        let sheet =
            if draw { Some(render::lookalike_sheet(collection, &[(region, hits)])?) } else { None };
        Ok((table, warning, sheet))
    })?;
    let sheet = sheet.map(|sheet| pixels(py, sheet)).transpose()?;
    Ok(Lookalikes { hits, warning, sheet })
}

#[derive(IntoPyObject)]
pub(super) struct Location {
    status: &'static str,
    places: Table,
    /// An HTML page of them, if that was asked for.
    page: Option<String>,
}

/// Locates `crop`. If it is to `draw` a page, that gives the crop this `name`.
pub(super) fn locate(
    py: Python<'_>,
    collection: &Collection,
    crop: &Photo,
    name: &Path,
    draw: bool,
) -> PyResult<Location> {
    job::run(py, None, |progress| {
        let location = collection.locate_with(crop, progress)?;
        let mut page = None;
        if draw {
            let mut report = Report::new("Where the crop came from");
            report.add_location(collection, (name, crop), &location)?;
            page = Some(report.html());
        }
        let places = location.places().iter();
        let places = Table::new(places.clone().map(PlaceRow::from))
            .with_paths("path", places.map(|place| place.path));
        Ok(Location { status: location.status(), places, page })
    })
}
