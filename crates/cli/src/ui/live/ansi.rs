//! A line of a log as a terminal would leave it: text, and the styles of its parts.

use anstream::adapter::WinconBytes;
use anstyle::Style;

/// Each style holds from its offset in the text on.
pub(super) type Styles = Box<[(usize, Style)]>;

pub(super) fn parse(line: &[u8]) -> (String, Styles) {
    let line = String::from_utf8_lossy(line);
    // A progress bar draws itself anew after each carriage return.
    let line = line.trim_end_matches(['\n', '\r']);
    let line =
        if line.contains('\r') { line.rsplit('\r').next().unwrap_or_default() } else { line };
    if !line.contains('\x1b') {
        return (line.into(), Styles::default());
    }
    let (mut text, mut styles) = (String::new(), Vec::new());
    for (style, part) in WinconBytes::new().extract_next(line.as_bytes()) {
        styles.push((text.len(), style));
        text += &part;
    }
    (text, styles.into())
}

#[cfg(test)]
mod tests {
    use anstyle::AnsiColor;

    use super::*;

    #[test]
    fn only_what_a_terminal_would_show_is_text() {
        for (line, shown) in [
            (&b"a\r\n"[..], "a"),
            (b"10%\r100%\n", "100%"),
            (b"\x1b]8;;http://example.com\x1b\\link\x1b]8;;\x1b\\\x1b[2K", "link"),
            (b"\xff<b>", "\u{fffd}<b>"),
        ] {
            assert_eq!(parse(line).0, shown);
        }
        let (text, styles) = parse("é\x1b[1;31mbad\x1b[0m!".as_bytes());
        let red = AnsiColor::Red.on_default().bold();
        assert_eq!(
            (&*text, &*styles),
            ("ébad!", &[(0, Style::new()), (2, red), (5, Style::new())][..])
        );
    }
}
