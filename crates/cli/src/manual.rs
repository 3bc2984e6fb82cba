//! What is derived from the commands' definitions.

use std::fmt::Write;

use anyhow::Result;
use clap::{Arg, Command};

use crate::{failure::Exit, output};

pub(crate) fn completion(shell: clap_complete::Shell, mut command: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "jobferry", &mut script);
    output::print_raw(&script)
}

/// Prints `docs/cli.md`.
pub(crate) fn reference(mut command: Command) -> Result<()> {
    command = command.disable_help_subcommand(true);
    command.build();
    let mut page = String::from(
        "<!-- Generated from crates/cli by `make generate`. Do not edit. -->\n\n\
         # Command line reference\n\n[Using the command line](using.md) has examples.\n",
    );
    section(&mut page, &command, true)?;
    writeln!(page, "\n## Exit codes\n\n| Code | Meaning |\n| --- | --- |\n| 0 | It worked. |")?;
    for (exit, meaning) in Exit::ALL {
        writeln!(page, "| {} | {meaning} |", exit as u8)?;
    }
    output::print_raw(page.as_bytes())
}

fn section(page: &mut String, command: &Command, is_root: bool) -> Result<()> {
    if is_root || !command.has_subcommands() {
        let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
        let about = command.get_about().unwrap_or_default();
        writeln!(
            page,
            "\n## {}\n\n{about}.\n\n```\n{usage}\n```",
            command.get_bin_name().unwrap_or("jobferry")
        )?;
        let is_own = |arg: &&Arg| {
            (is_root || !arg.is_global_set())
                && !["help", "version"].contains(&arg.get_id().as_str())
        };
        let rows: Vec<_> = command.get_arguments().filter(is_own).map(row).collect();
        if !rows.is_empty() {
            writeln!(page, "\n| Argument | Meaning |\n| --- | --- |\n{}", rows.join("\n"))?;
        }
    }
    command
        .get_subcommands()
        .filter(|sub| !sub.is_hide_set())
        .try_for_each(|sub| section(page, sub, false))
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut notes: Vec<_> = arg.get_help().iter().map(ToString::to_string).collect();
    if arg.get_action().takes_values() {
        let values: Vec<_> = arg
            .get_possible_values()
            .iter()
            .map(|value| format!("`{}`", value.get_name()))
            .collect();
        notes.extend((!values.is_empty()).then(|| format!("[values: {}]", values.join(", "))));
        notes.extend(
            arg.get_default_values()
                .iter()
                .map(|value| format!("[default: `{}`]", value.display())),
        );
    }
    format!("| `{short}{arg}` | {} |", notes.join(" "))
}
