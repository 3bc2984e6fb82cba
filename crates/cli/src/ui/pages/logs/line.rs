//! One line of a log, with its colours and with what a search has found in it.

use anstyle::{Color, Effects, Style};
use anstyle_lossy::{color_to_ansi, color_to_xterm, palette::VGA};
use maud::{Markup, html};
use regex::Regex;

use crate::ui::live::Line;

pub(super) fn styled(Line { text, styles, .. }: &Line, wanted: Option<&Regex>) -> Markup {
    let found =
        Vec::from_iter(wanted.into_iter().flat_map(|it| it.find_iter(text)).map(|it| it.range()));
    let edges = found
        .iter()
        .flat_map(|it| [it.start, it.end])
        .chain(styles.iter().map(|(offset, _)| *offset));
    let mut edges = Vec::from_iter(edges.chain([0, text.len()]));
    edges.sort_unstable();
    edges.dedup();
    html! {
        @for (start, end) in edges.iter().copied().zip(edges.iter().copied().skip(1)) {
            @let style = styles[..styles.partition_point(|(offset, _)| *offset <= start)].last();
            @let class = style.map(|(_, style)| classes(*style)).filter(|it| !it.is_empty());
            @let is_found = found.get(found.partition_point(|it| it.end <= start)).is_some_and(|it| it.start <= start);
            @if is_found { mark { (text[start..end]) } }
            @else if class.is_some() { span class=[class] { (text[start..end]) } }
            @else { (text[start..end]) }
        }
    }
}

/// Each colour becomes the nearest of eight, which the style sheet keeps readable in light and dark.
fn classes(style: Style) -> String {
    let number = |colour: Color| color_to_xterm(color_to_ansi(colour, VGA).into()).0;
    let colours = [("fg", style.get_fg_color()), ("bg", style.get_bg_color())];
    let colours = colours
        .into_iter()
        .filter_map(|(layer, colour)| Some(format!("{layer}{}", number(colour?) % 8)));
    let effects = [
        (Effects::BOLD, "bold"),
        (Effects::DIMMED, "dim"),
        (Effects::ITALIC, "italic"),
        (Effects::UNDERLINE, "underline"),
    ];
    let effects = effects
        .into_iter()
        .filter(|(it, _)| style.get_effects().contains(*it))
        .map(|(_, class)| class.into());
    Vec::from_iter(colours.chain(effects)).join(" ")
}

#[cfg(test)]
mod tests {
    use anstyle::{AnsiColor, RgbColor};

    use super::*;

    #[test]
    fn a_find_may_span_colours_and_markup_stays_text() {
        let styles = [
            (0, AnsiColor::BrightRed.on_default().bold()),
            (3, Style::new()),
            (7, RgbColor(0, 200, 0).on_default()),
        ];
        let line = Line { text: "ERR <b>ok".into(), styles: styles.into(), is_heading: false };
        assert_eq!(
            styled(&line, Regex::new("R <").ok().as_ref()).into_string(),
            r#"<span class="fg1 bold">ER</span><mark>R</mark><mark> &lt;</mark>b&gt;<span class="fg2">ok</span>"#
        );
    }
}
