//! Redacts text that arrives in parts, in bounded memory. How it was parted makes no difference.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::mem::take;
use std::sync::LazyLock;

use regex::Regex;

use super::{Redactor, detect, mask};

pub(super) const LONGEST_LINE: usize = 1 << 20;
/// Dropped from the end of a line that is cut, since the first half of a secret is not recognised.
const FRAYED: usize = 4096;
const CUT: &str = " [The rest of this line is left out: it is longer than 1 MB.]\n";

#[derive(Default)]
pub struct Stream {
    /// Whole lines, which end in what may be the start of a secret.
    held: String,
    line: Vec<u8>,
    is_skipping: bool,
}

impl Stream {
    /// For text that is joined in the middle of a line. That line is left out.
    pub fn mid_line() -> Self {
        Self { is_skipping: true, ..Self::default() }
    }

    /// Returns the lines that are now safe to show.
    pub fn push(&mut self, redactor: &Redactor, mut bytes: &[u8]) -> String {
        let (mut shown, held) = (String::new(), self.held.len());
        // Reading from a slice cannot fail.
        while !bytes.is_empty() {
            if self.is_skipping {
                self.is_skipping = !bytes.contains(&b'\n');
                let _ = bytes.skip_until(b'\n');
                continue;
            }
            let room = (LONGEST_LINE - self.line.len()) as u64;
            let _ = (&mut bytes).take(room).read_until(b'\n', &mut self.line);
            if self.line.ends_with(b"\n") {
                self.held.push_str(&plain(&self.line));
                self.line.clear();
            } else if self.line.len() == LONGEST_LINE {
                let text = self.finish(redactor);
                let end = text.floor_char_boundary(text.len().saturating_sub(FRAYED));
                shown.extend([&text[..end.max(line_start(&text, text.len()))], CUT]);
                self.is_skipping = true;
            }
        }
        if self.held.len() != held || !shown.is_empty() {
            shown.push_str(&self.release(redactor));
        }
        shown
    }

    /// Returns all that is left.
    pub fn finish(&mut self, redactor: &Redactor) -> String {
        redactor.redact(&(take(&mut self.held) + &plain(&take(&mut self.line))))
    }

    fn release(&mut self, redactor: &Redactor) -> String {
        let text = &self.held;
        let mut spans = redactor.spans(text);
        let unfinished = [redactor.known.unfinished(text), detect::unfinished_key(text)];
        let mut end =
            line_start(text, unfinished.into_iter().flatten().min().unwrap_or(text.len()));
        if text.len() - end > 2 * LONGEST_LINE {
            end = text.len();
        }
        let earliest = end.saturating_sub(2 * LONGEST_LINE);
        while let Some(span) = spans.pop_if(|span| span.end > end) {
            if span.start < end {
                end = line_start(text, span.start);
            }
        }
        // Secrets that run on into each other for this long are not worth holding.
        if end < earliest {
            return redactor.redact(&take(&mut self.held));
        }
        let shown = mask(&text[..end], &spans);
        self.held.drain(..end);
        shown
    }
}

/// Without a terminal's colours, which could also part a secret.
fn plain(line: &[u8]) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").expect("the pattern is valid"));
    let text = String::from_utf8_lossy(line);
    if line.contains(&0x1b) { ESCAPE.replace_all(&text, "").into_owned().into() } else { text }
}

fn line_start(text: &str, at: usize) -> usize {
    text[..text.floor_char_boundary(at)].rfind('\n').map_or(0, |newline| newline + 1)
}
