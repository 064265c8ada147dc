//! Building the array that gives each row's code. Codes are numbered in the tree's order, and this
//! is in the order of rows.

use super::draft::Workspace;
use super::spill::Spill;
use crate::Result;

/// A row, and the number of its code.
pub(super) type Placed = [u32; 2];

pub(super) enum Lookup {
    InMemory(Vec<u32>),
    /// Each cell is a window of rows that fits in memory.
    OnDisk {
        spill: Spill<Placed>,
        window: usize,
        rows: usize,
    },
}

impl Lookup {
    pub fn new(rows: usize, workspace: &Workspace) -> Result<Self> {
        Ok(match rows <= workspace.rows {
            true => Self::InMemory(vec![0; rows]),
            false => Self::OnDisk {
                spill: Spill::new(&workspace.directory)?,
                window: workspace.rows,
                rows,
            },
        })
    }

    /// Takes the rows of one bucket. `each` calls its argument with every one, and is called once or twice.
    pub fn add(&mut self, each: impl Fn(&mut dyn FnMut(Placed))) -> Result<()> {
        match self {
            Self::InMemory(code_numbers) => {
                each(&mut |[row, code_number]| code_numbers[row as usize] = code_number);
                Ok(())
            }
            Self::OnDisk { spill, window, rows } => {
                let cell = |row: u32| (row / *window as u32) as usize;
                let mut counts = vec![0; rows.div_ceil(*window)];
                each(&mut |[row, _]| counts[cell(row)] += 1);
                let starts =
                    counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
                let mut next: Vec<usize> = starts.collect();
                let mut sorted = vec![[0; 2]; counts.iter().sum()];
                each(&mut |placed| {
                    let next = &mut next[cell(placed[0])];
                    sorted[*next] = placed;
                    *next += 1;
                });
                spill.push(&sorted, &counts)
            }
        }
    }

    /// Hands the array to `put`.
    pub fn finish(self, mut put: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
        let (spill, window, rows) = match self {
            Self::InMemory(code_numbers) => return put(&code_numbers),
            Self::OnDisk { spill, window, rows } => (spill, window, rows),
        };
        let mut placed = Vec::new();
        for (cell, first) in (0..rows).step_by(window).enumerate() {
            spill.read(&spill.bucket(cell..cell + 1), &mut placed)?;
            let mut code_numbers = vec![0; window.min(rows - first)];
            placed
                .iter()
                .for_each(|&[row, code_number]| code_numbers[row as usize - first] = code_number);
            put(&code_numbers)?;
        }
        Ok(())
    }
}
