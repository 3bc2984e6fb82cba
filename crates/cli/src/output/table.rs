//! Tables with aligned columns.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::harmless;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WAITING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

/// The only way into a table, so that no text gets there as it came.
pub(crate) struct Cell {
    header: &'static str,
    text: String,
    style: Style,
}

impl Cell {
    pub(crate) fn new(header: &'static str, text: impl ToString) -> Self {
        let text = Some(harmless(&text.to_string())).filter(|text| !text.is_empty());
        Self { header, text: text.unwrap_or_else(|| "-".into()), style: PLAIN }
    }

    pub(crate) fn maybe(header: &'static str, text: Option<impl ToString>) -> Self {
        Self::new(header, text.map(|text| text.to_string()).unwrap_or_default())
    }

    pub(crate) fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }
}

/// It keeps its widths, so that rows which come later, as in a watch, line up too.
#[derive(Default)]
pub(crate) struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub(crate) fn of(rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
        Self::default().render(rows)
    }

    /// With the headers above the first row.
    pub(crate) fn render(&mut self, rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
        let mut rows: Vec<_> = rows.into_iter().collect();
        if let Some(first) = rows.first().filter(|_| self.widths.is_empty()) {
            self.widths = vec![0; first.len()];
            rows.insert(0, first.iter().map(|cell| Cell::new("", cell.header)).collect());
        }
        for row in &rows {
            self.widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, cell)| *width = cell.text.width().max(*width));
        }
        let line = |row: &Vec<Cell>| {
            let cells = row.iter().zip(&self.widths).map(|(Cell { text, style, .. }, width)| {
                format!("{style}{text}{style:#}{}", " ".repeat(width - text.width() + 3))
            });
            cells.collect::<String>().trim_end().to_owned() + "\n"
        };
        rows.iter().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_cluster_cannot_command_the_terminal_or_break_a_row() {
        let hostile = "\x1b]0;title\x07\x1b[2J\u{9b}31m\r\nnext\u{202e}\x08";
        let table = Table::of([vec![Cell::new("A", hostile)]]);
        assert_eq!(table, "A\n\\u{1b}]0;title\\u{7}\\u{1b}[2J\\u{9b}31m  next\\u{202e}\\u{8}\n");
    }

    #[test]
    fn wide_characters_and_later_rows_line_up() {
        let mut table = Table::default();
        let mut row = |name| table.render([vec![Cell::new("A", name), Cell::new("B", "")]]);
        assert_eq!(row("日本") + &row("x"), "A      B\n日本   -\nx      -\n");
    }
}
