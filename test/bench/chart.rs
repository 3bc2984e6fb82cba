//! Draws the first three measures as bars, each on a scale of its own that starts at zero.

use crate::compare::{Figures, MEASURES};

const LEFT: usize = 110;
const LONGEST: f64 = 440.0;
const ROW: usize = 24;

pub(crate) fn draw(all: &[Figures]) -> String {
    let (mut shapes, mut y) = (String::new(), 0);
    for (measure, better) in [(2, "more"), (0, "less"), (1, "less")] {
        y += 34;
        shapes += &format!(
            "<text x=\"16\" y=\"{y}\"><tspan font-weight=\"bold\">{}</tspan>; {better} is better</text>\n",
            MEASURES[measure]
        );
        let largest =
            all.iter().map(|figures| figures.values[measure]).fold(f64::MIN_POSITIVE, f64::max);
        for Figures { name, values } in all {
            y += ROW;
            let (value, colour) =
                (values[measure], if *name == "jobferry" { "#0b6bcb" } else { "#a3abb5" });
            let width = (value / largest * LONGEST).max(1.0) as usize;
            shapes += &format!(
                "<text x=\"{}\" y=\"{y}\" text-anchor=\"end\">{name}</text>\
                 <rect x=\"{LEFT}\" y=\"{}\" width=\"{width}\" height=\"16\" fill=\"{colour}\"/>\
                 <text x=\"{}\" y=\"{y}\">{value:.1}</text>\n",
                LEFT - 8,
                y - 13,
                LEFT + width + 6,
            );
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"640\" height=\"{}\" font-family=\"sans-serif\" font-size=\"14\" fill=\"#1f2328\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}</svg>\n",
        y + ROW
    )
}
