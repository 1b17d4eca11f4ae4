//! What delivery needs to know about a comment.

use super::markdown::paragraphs;
use super::{MARKER, Post};

/// Bytes. Far below what any forge takes as it comes.
const SUMMARY_ROOM: usize = 4_000;

impl Post {
    /// Whether a marker is of a comment that shows the present state, and so has to exist.
    pub fn is_standing(marker: &str) -> bool {
        let kind = marker.strip_prefix(MARKER).and_then(|rest| rest.split(' ').next());
        matches!(kind, Some("root" | "overview"))
    }

    /// For a forge that refuses the whole: the text before and after its output.
    pub fn summary(&self) -> Self {
        let is_text =
            |line: &&str| !["```", "<details>", "</details>"].iter().any(|it| line.starts_with(it));
        let before: Vec<_> = self.body.lines().take_while(is_text).collect();
        let rest: Vec<_> = self.body.lines().skip(before.len()).collect();
        let after = rest.rsplit(|line| !is_text(line)).next().unwrap_or_default();
        let text = paragraphs([before.join("\n").trim(), after.join("\n").trim()]);

        let fits = text.len() <= SUMMARY_ROOM;
        let cut = text[..text.floor_char_boundary(SUMMARY_ROOM)].rsplit_once('\n');
        let kept = cut.filter(|_| !fits).map_or(text.as_str(), |(whole_lines, _)| whole_lines);
        let note = "This is a summary: the forge refused the whole comment for its size.";
        Self {
            marker: self.marker.clone(),
            body: paragraphs([kept.trim_end(), note]),
            // A verdict that was cut off is not on show.
            exhibits: if fits { self.exhibits.clone() } else { Vec::new() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Exhibit;

    #[test]
    fn a_summary_keeps_the_verdict_and_shows_nothing_that_it_cut() {
        let exhibits = vec![Exhibit::Head("a".repeat(40).parse().unwrap())];
        let summary = |text: &str| Post::new("root", 1, text, exhibits.clone()).summary();

        let folded = summary("verdict\n\n<details>\n\n```\ndiff\n```\n\n</details>\n\nnext");
        assert!(folded.body.starts_with("<!-- mangrove:root 1 -->\n\nverdict\n\nnext\n\nThis is"));
        assert_eq!(folded.exhibits, exhibits);

        let table = summary(&"| é |\n".repeat(5000));
        assert!(table.body.len() < SUMMARY_ROOM + 100 && table.body.contains("| é |\n\nThis is"));
        assert_eq!(table.exhibits, []);
    }
}
