//! How far a pod's log has been printed, so that a stream can be taken up again without repeats.

use jiff::Timestamp;

#[derive(Default)]
pub(super) struct Cursor {
    /// The time of the last line, and how many lines have had it.
    last: Option<(Timestamp, usize)>,
    /// While a new stream repeats the old: how many lines of that time are still to come.
    repeats: Option<usize>,
}

impl Cursor {
    /// The `sinceTime` for the next stream. A server cuts it to whole seconds.
    pub(super) fn resume(&mut self) -> Option<String> {
        self.repeats = self.last.map(|(_, count)| count);
        self.last.map(|(time, _)| time.to_string())
    }

    /// The line without its time, if it is new. A line with no time is the kubelet's own.
    pub(super) fn take<'a>(&mut self, line: &'a [u8]) -> Option<&'a [u8]> {
        let (time, text) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
        let time: Timestamp = std::str::from_utf8(time).ok()?.parse().ok()?;
        match (self.last, &mut self.repeats) {
            (Some((last, _)), Some(_)) if time < last => return None,
            (Some((last, _)), Some(left @ 1..)) if time == last => {
                *left -= 1;
                return None;
            }
            _ => self.repeats = None,
        }
        // stdout and stderr are stamped apart, so their times can be a little out of order.
        self.last = match self.last {
            Some((last, count)) if last >= time => Some((last, count + usize::from(last == time))),
            _ => Some((time, 1)),
        };
        Some(&text[1..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_printed_once_wherever_the_stream_is_cut() {
        let lines = ["1Z a", "2Z b", "2Z b", "3Z  c", "3Z d"]
            .map(|line| format!("2027-01-01T00:00:00.{line}\n"));
        for cut in 0..=lines.len() {
            let (mut cursor, mut printed) = (Cursor::default(), Vec::<u8>::new());
            for stream in [&lines[..cut], &["unable to retrieve container logs".into()], &lines] {
                cursor.resume();
                printed.extend(
                    stream.iter().filter_map(|line| cursor.take(line.as_bytes())).flatten(),
                );
            }
            assert_eq!(printed, b"a\nb\nb\n c\nd\n", "cut at {cut}");
        }
    }
}
