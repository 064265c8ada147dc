//! Labelled plots, as SVG.

use plotters::prelude::*;

use crate::{Error, Result};

const COLOURS: [RGBColor; 4] =
    [RGBColor(31, 96, 196), RGBColor(226, 62, 87), RGBColor(30, 150, 110), RGBColor(230, 150, 20)];

/// A plot's width and height in pixels.
const SIZE: (u32, u32) = (520, 360);
/// The room above the highest point, as a share of the range of y.
const HEADROOM: f64 = 0.08;
/// The share of its step of x that a bar fills.
const BAR_WIDTH: f64 = 0.8;
/// On a logarithmic axis, bars begin this many decades below the lowest.
const LOG_BAR_BASE: f64 = 0.5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    Line,
    /// One of many lines, thin and pale.
    Faint,
    /// Bars, one step of x wide.
    Bars,
    Dots,
}

/// An axis's label, and whether it is logarithmic.
#[derive(Clone, Copy)]
pub(super) enum Axis<'a> {
    Linear(&'a str),
    Log(&'a str),
}

impl Axis<'_> {
    fn label(&self) -> &str {
        let (Self::Linear(label) | Self::Log(label)) = self;
        label
    }

    /// Where `value` lies along the axis.
    fn coordinate(self, value: f64) -> f64 {
        if let Self::Log(_) = self { value.log10() } else { value }
    }

    /// The label at a `coordinate`. A logarithmic axis has them only at powers of ten.
    fn tick(self, coordinate: f64) -> String {
        match self {
            Self::Log(_) if (coordinate - coordinate.round()).abs() > 1e-6 => String::new(),
            Self::Log(_) => format!("1e{}", coordinate.round() as i32),
            // Rounding hides the error of floats, and adding zero turns -0 into 0.
            Self::Linear(_) => ((coordinate * 1e6).round() / 1e6 + 0.0).to_string(),
        }
    }
}

struct Series<'a> {
    name: &'a str,
    mark: Mark,
    /// In the coordinates of the axes.
    points: Vec<(f64, f64)>,
}

pub(super) struct Plot<'a> {
    title: &'a str,
    x_axis: Axis<'a>,
    y_axis: Axis<'a>,
    series: Vec<Series<'a>>,
}

impl<'a> Plot<'a> {
    pub fn new(title: &'a str, x_axis: Axis<'a>, y_axis: Axis<'a>) -> Self {
        Self { title, x_axis, y_axis, series: Vec::new() }
    }

    /// Adds a series, which is in the legend unless its `name` is empty.
    pub fn with(
        mut self,
        name: &'a str,
        mark: Mark,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points
            .into_iter()
            .map(|(x, y)| (self.x_axis.coordinate(x), self.y_axis.coordinate(y)))
            .filter(|(x, y)| x.is_finite() && y.is_finite())
            .collect();
        self.series.push(Series { name, mark, points });
        self
    }

    pub fn svg(&self) -> Result<String> {
        let mut svg = String::new();
        self.draw(&mut svg).map_err(Error::other)?;
        Ok(svg)
    }

    /// The least and the greatest `value` of the points, or a range of 1 if they do not differ.
    fn span(&self, value: impl Fn(&(f64, f64)) -> f64) -> (f64, f64) {
        let values = self.series.iter().flat_map(|series| &series.points).map(value);
        let (low, high) =
            values.fold((f64::MAX, f64::MIN), |(low, high), v| (low.min(v), high.max(v)));
        if low < high { (low, high) } else { (low.min(0.0), low.min(0.0) + 1.0) }
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let Self { x_axis, y_axis, .. } = *self;
        let (left, right) = self.span(|&(x, _)| x);
        let (mut bottom, top) = self.span(|&(_, y)| y);
        // Half the step between bars, which is the room that the outer ones need.
        let mut half_step = 0.0;
        if let Some(bars) = self.series.iter().find(|series| series.mark == Mark::Bars) {
            bottom = if let Axis::Log(_) = y_axis { bottom - LOG_BAR_BASE } else { 0.0 };
            half_step = (right - left) / (bars.points.len().max(2) - 1) as f64 / 2.0;
        }
        let x_range = left - half_step..right + half_step;
        let y_range = bottom..top + (top - bottom) * HEADROOM;
        let half_bar = BAR_WIDTH * half_step;

        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(self.title, ("sans-serif", 20))
            .margin(14)
            .x_label_area_size(44)
            .y_label_area_size(66)
            .build_cartesian_2d(x_range, y_range)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(("sans-serif", 15))
            .x_desc(x_axis.label())
            .y_desc(y_axis.label())
            .x_labels(8)
            .x_label_formatter(&|&x| x_axis.tick(x))
            .y_label_formatter(&|&y| y_axis.tick(y))
            .draw()?;
        for (Series { name, mark, points }, &colour) in
            self.series.iter().zip(COLOURS.iter().cycle())
        {
            let points = points.iter().copied();
            let bar = |(x, y)| {
                Rectangle::new([(x - half_bar, bottom), (x + half_bar, y)], colour.filled())
            };
            let drawn = match mark {
                Mark::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?,
                Mark::Faint => chart.draw_series(LineSeries::new(points, COLOURS[0].mix(0.4)))?,
                Mark::Bars => chart.draw_series(points.map(bar))?,
                Mark::Dots => {
                    chart.draw_series(points.map(|at| Circle::new(at, 5, colour.filled())))?
                }
            };
            if !name.is_empty() {
                drawn.label(*name).legend(move |(x, y)| {
                    Rectangle::new([(x, y - 4), (x + 12, y + 4)], colour.filled())
                });
            }
        }
        if self.series.iter().any(|series| !series.name.is_empty()) {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::UpperRight).label_font(("sans-serif", 15));
            legend.background_style(WHITE.mix(0.85)).draw()?;
        }
        Ok(area.present()?)
    }
}
