//! Results go to stdout and progress to stderr. Colour is taken out unless stdout is a terminal.

mod table;

use std::io::Write;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Serialize;
pub(crate) use table::{BAD, Cell, GOOD, PLAIN, Table, WAITING};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Wide,
    Json,
    Yaml,
}

#[derive(clap::Args)]
pub(crate) struct Output {
    /// More columns, or the data itself
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

impl Output {
    /// `render` is told whether to be wide.
    pub(crate) fn show(
        &self,
        data: &impl Serialize,
        render: impl FnOnce(bool) -> String,
    ) -> Result<()> {
        match self.format {
            Some(Format::Json) => {
                print_raw((serde_json::to_string_pretty(data)? + "\n").as_bytes())
            }
            Some(Format::Yaml) => print_raw(yaml(data)?.as_bytes()),
            format => Ok(anstream::stdout().write_all(render(format.is_some()).as_bytes())?),
        }
    }
}

/// One document of a stream.
pub(crate) fn yaml(data: &impl Serialize) -> Result<String> {
    Ok(format!("---\n{}", serde_saphyr::to_string(data)?))
}

pub(crate) fn print_raw(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout();
    stdout.write_all(bytes)?;
    Ok(stdout.flush()?)
}

pub(crate) fn result(line: impl AsRef<str>) -> Result<()> {
    print_raw((harmless(line.as_ref()) + "\n").as_bytes())
}

pub(crate) fn progress(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", harmless(line.as_ref()));
}

/// Prints progress only when it differs from the last.
#[derive(Default)]
pub(crate) struct Ticker(String);

impl Ticker {
    pub(crate) fn say(&mut self, line: String) {
        if self.0 != line {
            progress(&line);
            self.0 = line;
        }
    }
}

/// Text from a cluster, on one line, with nothing that a terminal would obey or reorder.
pub(crate) fn harmless(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            _ if c.is_whitespace() => shown.push(' '),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(c.escape_default()),
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}

/// In at most two units, as kubectl gives an age.
pub(crate) fn age(since: Option<&Time>, now: Timestamp) -> String {
    let Some(since) = since else { return String::new() };
    let seconds = now.duration_since(since.0).as_secs().max(0);
    let (large, small) = match seconds {
        ..120 => return format!("{seconds}s"),
        120..7200 => ((60, 'm'), (1, 's')),
        7200..172_800 => ((3600, 'h'), (60, 'm')),
        _ => ((86400, 'd'), (3600, 'h')),
    };
    match (seconds / large.0, seconds % large.0 / small.0) {
        (whole, rest) if whole >= 10 || rest == 0 => format!("{whole}{}", large.1),
        (whole, rest) => format!("{whole}{}{rest}{}", large.1, small.1),
    }
}

pub(crate) fn percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1000.0).round() / 10.0)
}

pub(crate) fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Compares what a pipe would get with a file in `golden`. `UPDATE_EXPECT=1` rewrites the file.
#[cfg(test)]
pub(crate) fn assert_golden(file: &str, rendered: &str) {
    let path = format!("{}/golden/{file}", env!("CARGO_MANIFEST_DIR"));
    expect_test::expect_file![path].assert_eq(&anstream::adapter::strip_str(rendered).to_string());
}
