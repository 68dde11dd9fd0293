//! Plain columns, which `grep` and `awk` can read too.

use std::fmt::Display;

use comfy_table::{ColumnConstraint, ContentArrangement, Width, presets};

use super::text;

/// The last column wraps to fit a terminal, but no narrower than this.
const NARROWEST: u16 = 40;

pub struct Table(comfy_table::Table);

impl Table {
    /// Put prose in the last column. The others never wrap, so that ids can be copied.
    pub fn new(headers: &[&str]) -> Self {
        let mut table = Self::fields();
        table.0.set_header(headers);
        table
    }

    /// A table of names and values, filled by [`Self::field`].
    pub fn fields() -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        Self(table)
    }

    /// An empty cell shows as `-`.
    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.0.add_row(cells.iter().map(|cell| match cell.to_string() {
            empty if empty.is_empty() => "-".to_owned(),
            cell => text::inert(&cell).into_owned(),
        }));
    }

    /// Left out if `value` is empty.
    pub fn field(&mut self, name: &str, value: impl Display) -> &mut Self {
        let value = value.to_string();
        if !value.is_empty() {
            self.row(&[&name, &value]);
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn lines(mut self) -> Vec<String> {
        let columns = self.0.column_count();
        for column in self.0.column_iter_mut() {
            if column.index + 1 < columns {
                column.set_padding((0, 2)).set_constraint(ColumnConstraint::ContentWidth);
            } else {
                let narrowest = ColumnConstraint::LowerBoundary(Width::Fixed(NARROWEST));
                column.set_padding((0, 0)).set_constraint(narrowest);
            }
        }
        self.0.lines().map(|line| line.trim_end().to_owned()).collect()
    }
}
