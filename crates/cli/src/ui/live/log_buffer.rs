//! A slot's log in memory. The browser gets only a window of it, however long it is.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use anstyle::Style;
use parking_lot::Mutex;
use regex::Regex;

use super::ansi;

/// Past this, the oldest lines go.
const MOST_BYTES: usize = 256 << 20;
/// A longer line counts as several.
const LONGEST_LINE: usize = 16 << 10;
const WINDOW_LINES: usize = 500;
const WINDOW_BYTES: usize = 256 << 10;
/// A search of a long log goes on with each look, so that no look takes long.
const SEARCH_PER_LOOK: Duration = Duration::from_millis(200);

pub(crate) struct Line {
    pub text: Box<str>,
    pub styles: ansi::Styles,
    /// It is ours, and names the pod that the next lines are from.
    pub is_heading: bool,
}

impl Line {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(&*self.styles)
    }
}

#[derive(Default)]
pub(crate) struct LogBuffer {
    lines: VecDeque<Line>,
    /// How many lines have gone, which is the number of the first, from 0.
    dropped: usize,
    bytes: usize,
    search: Mutex<Search>,
    /// What the following is doing. Nothing, once it has ended.
    pub activity: Option<String>,
}

#[derive(Default)]
struct Search {
    pattern: String,
    searched: usize,
    found: Vec<usize>,
}

/// Some of the lines that are selected: all lines, or those that a search has found.
pub(crate) struct Window<'a> {
    pub lines: Vec<(usize, &'a Line)>,
    pub selected: usize,
    /// Where the windows before and after this one begin.
    pub earlier: Option<usize>,
    pub later: Option<usize>,
    pub dropped: usize,
    pub is_searching: bool,
}

impl LogBuffer {
    pub(super) fn push_heading(&mut self, text: String) {
        self.push(Line { text: text.into(), styles: Box::default(), is_heading: true });
    }

    pub(super) fn push_output(&mut self, line: &[u8]) {
        let (text, styles) = ansi::parse(line);
        if text.len() <= LONGEST_LINE {
            return self.push(Line { text: text.into(), styles, is_heading: false });
        }
        let mut start = 0;
        while start < text.len() {
            let end = text.floor_char_boundary(start + LONGEST_LINE);
            let is_before = |at: usize| move |(offset, _): &(usize, Style)| *offset < at;
            let own = styles.partition_point(is_before(start + 1)).saturating_sub(1)
                ..styles.partition_point(is_before(end));
            let styles =
                styles[own].iter().map(|(at, style)| (at.saturating_sub(start), *style)).collect();
            self.push(Line { text: text[start..end].into(), styles, is_heading: false });
            start = end;
        }
    }

    fn push(&mut self, line: Line) {
        self.bytes += line.bytes();
        self.lines.push_back(line);
        while self.bytes > MOST_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.dropped += 1;
        }
    }

    /// The window that begins at the line `from`, or else the last.
    pub(crate) fn window(&self, from: Option<usize>, wanted: Option<&Regex>) -> Window<'_> {
        let (mut search, end) = (self.search.lock(), self.dropped + self.lines.len());
        let found = wanted.map(|wanted| self.go_on(&mut search, wanted));
        let selected = found.map_or(self.lines.len(), <[_]>::len);
        let numbered = |nth: usize| {
            let number = found.map_or(self.dropped + nth, |found| found[nth]);
            (number, &self.lines[number - self.dropped])
        };
        let fitting = |nths: &mut dyn Iterator<Item = usize>| {
            let mut bytes = 0;
            let fits = |nth: &usize| (bytes < WINDOW_BYTES, bytes += numbered(*nth).1.bytes()).0;
            nths.take(WINDOW_LINES).take_while(fits).count()
        };
        let start_before = |nth: usize| nth - fitting(&mut (0..nth).rev());

        let first = from.map(|from| {
            found.map_or(from.saturating_sub(self.dropped), |found| {
                found.partition_point(|it| *it < from)
            })
        });
        let shown = match first.filter(|first| *first < selected) {
            Some(first) => first..first + fitting(&mut (first..selected)),
            None => start_before(selected)..selected,
        };
        Window {
            earlier: (shown.start > 0).then(|| numbered(start_before(shown.start)).0),
            later: (shown.end < selected).then(|| numbered(shown.end).0),
            lines: shown.map(numbered).collect(),
            selected,
            dropped: self.dropped,
            is_searching: wanted.is_some() && search.searched < end,
        }
    }

    /// Gives the numbers of the lines that are found so far.
    fn go_on<'a>(&self, search: &'a mut Search, wanted: &Regex) -> &'a [usize] {
        if search.pattern != wanted.as_str() {
            *search = Search { pattern: wanted.as_str().into(), ..Search::default() };
        }
        search.searched = search.searched.max(self.dropped);
        let deadline = Instant::now() + SEARCH_PER_LOOK;
        for line in self.lines.range(search.searched - self.dropped..) {
            if !line.is_heading && wanted.is_match(&line.text) {
                search.found.push(search.searched);
            }
            search.searched += 1;
            if search.searched.is_multiple_of(1024) && Instant::now() > deadline {
                break;
            }
        }
        search.found.drain(..search.found.partition_point(|number| *number < self.dropped));
        &search.found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(window: &Window) -> (Option<usize>, usize, usize, Option<usize>) {
        (window.earlier, window.lines[0].0, window.lines[window.lines.len() - 1].0, window.later)
    }

    #[test]
    fn windows_lead_to_each_other_with_or_without_a_search() {
        let (mut log, odd) = (LogBuffer::default(), Regex::new("[13579]$").unwrap());
        (0..1200).for_each(|number| log.push_output(number.to_string().as_bytes()));
        assert_eq!(span(&log.window(None, None)), (Some(200), 700, 1199, None));
        assert_eq!(span(&log.window(Some(200), None)), (Some(0), 200, 699, Some(700)));
        assert_eq!(span(&log.window(Some(9999), None)), (Some(200), 700, 1199, None));
        assert_eq!(span(&log.window(Some(0), Some(&odd))), (None, 1, 999, Some(1001)));
        log.push_output(b"1");
        assert_eq!(log.window(None, Some(&odd)).selected, 601);
    }

    #[test]
    fn a_huge_line_is_split_and_keeps_its_colour_and_the_oldest_lines_give_way() {
        let mut log = LogBuffer::default();
        log.push_output(format!("a\x1b[31m{}", "é".repeat(LONGEST_LINE)).as_bytes());
        let colours = log.lines.iter().map(|line| line.styles.last().unwrap().1.get_fg_color());
        assert_eq!(Vec::from_iter(colours), [Some(anstyle::AnsiColor::Red.into()); 3]);

        let (wanted, filler) = (Regex::new("é").unwrap(), vec![b'x'; LONGEST_LINE]);
        assert_eq!(log.window(None, Some(&wanted)).selected, 3);
        (0..MOST_BYTES / LONGEST_LINE).for_each(|_| log.push_output(&filler));
        assert_eq!(log.window(Some(0), Some(&wanted)).selected, 0);
        let first = log.window(Some(0), None);
        assert!(first.dropped > 3 && first.lines[0].0 == first.dropped && first.lines.len() == 16);
    }
}
