//! The chart: a pair of bars for each comparison, scaled to the slower of the two.

use crate::table::time;

const LONGEST_BAR: f64 = 440.0;
const PAIR_HEIGHT: usize = 68;

/// One comparison, in seconds.
pub struct Bar {
    pub work: String,
    pub peer: &'static str,
    pub ours: f64,
    pub theirs: f64,
}

pub fn svg(bars: &[Bar]) -> String {
    let height = bars.len() * PAIR_HEIGHT + 16;
    let pairs: String = bars.iter().enumerate().map(|(index, bar)| pair(bar, index * PAIR_HEIGHT + 26)).collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{height}" font-family="sans-serif" font-size="13">
<title>Wall time of syncgate and its peers. Shorter is better.</title>
<rect width="640" height="{height}" rx="6" fill="#fff"/>
{pairs}</svg>
"##
    )
}

fn pair(Bar { work, peer, ours, theirs }: &Bar, top: usize) -> String {
    let line = |name: &str, seconds: f64, colour: &str, y: usize| {
        let width = seconds / ours.max(*theirs) * LONGEST_BAR;
        let (baseline, end, label) = (y + 12, width + 126.0, time(seconds));
        format!(
            r#"<text x="16" y="{baseline}">{name}</text><rect x="120" y="{y}" width="{width:.1}" height="15" fill="{colour}"/><text x="{end:.1}" y="{baseline}">{label}</text>"#
        )
    };
    let (first, second) = (line("syncgate", *ours, "#1a7f64", top + 7), line(peer, *theirs, "#9aa4af", top + 26));
    format!("<text x=\"16\" y=\"{top}\" font-weight=\"bold\">{work}: {:.1}x</text>\n{first}\n{second}\n", theirs / ours)
}
