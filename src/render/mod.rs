//! Pictures and pages for people to look at.

mod canvas;
mod lookalikes;
mod page;
mod regions;
mod review;
mod sheet;

pub use self::canvas::side_by_side;
pub(crate) use self::canvas::{Canvas, stacked};
pub use self::lookalikes::lookalike_sheet;
pub(crate) use self::page::{Block, Figure, Page};
pub use self::regions::{Report, located, repeated};
pub use self::review::overlap_page;
pub(crate) use self::review::{REVIEW_MODULES, REVIEW_STYLE, ReviewData, describe_review};
pub use self::sheet::{SHEET_COLUMNS, SHEET_ROWS, SheetRow, contact_sheet};
