//! Finds known values, however they are escaped, encoded or wrapped.
//!
//! Values and text are compared *squeezed*: without white space and backslashes, and with the two
//! base64 alphabets made one. Wrapping, indenting and quoting then make no difference.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::lines;

/// A long value is looked for in pieces, so that a part of it is found too, and so that a stream
/// need not hold back much.
const PIECE: usize = 64;
/// The search takes memory by the byte, so only this much of one value is looked for.
const LONGEST_VALUE: usize = 64 << 10;
/// Ends the label that an engine puts before each line of a provisioner's output.
const LABEL_END: &str = "-exec): ";

#[derive(Default)]
pub struct Known {
    pieces: BTreeSet<Vec<u8>>,
    searcher: Option<AhoCorasick>,
}

impl Known {
    pub fn extend(&mut self, values: impl IntoIterator<Item = impl AsRef<str>>) {
        let before = self.pieces.len();
        for value in values {
            let value = value.as_ref().trim();
            for form in forms(&value[..value.floor_char_boundary(LONGEST_VALUE)]) {
                let form = squeezed(&form);
                let last = form.rchunks(PIECE).next();
                self.pieces.extend(form.chunks_exact(PIECE).chain(last).map(Vec::from));
            }
        }
        if self.pieces.len() > before {
            let kind = Some(AhoCorasickKind::ContiguousNFA);
            self.searcher = AhoCorasick::builder().kind(kind).build(&self.pieces).ok();
        }
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let Some(searcher) = &self.searcher else {
            // With too many values to search for, nothing is known to be safe.
            return Vec::from_iter((!self.pieces.is_empty()).then_some(0..text.len()));
        };
        let mut spans = Vec::new();
        for view in View::all_of(text) {
            let bytes = view.bytes();
            let mut found = searcher.find_overlapping_iter(&bytes).peekable();
            if found.peek().is_some() {
                let places: Vec<usize> = view.places().collect();
                spans.extend(found.map(|found| {
                    let (first, last) = (places[found.start()], places[found.end() - 1]);
                    text.floor_char_boundary(first)..text.ceil_char_boundary(last + 1)
                }));
            }
        }
        spans
    }

    /// Where a value may have begun that more text would complete.
    pub fn unfinished(&self, text: &str) -> Option<usize> {
        let earliest = |view: View| {
            let mut places: Vec<usize> = view.places().rev().take(PIECE).collect();
            places.reverse();
            let end: Vec<u8> = places.iter().filter_map(|at| fold(text.as_bytes()[*at])).collect();
            (0..end.len()).find(|from| self.goes_on(&end[*from..])).map(|from| places[from])
        };
        View::all_of(text).filter_map(earliest).min()
    }

    fn goes_on(&self, start: &[u8]) -> bool {
        let mut later = self.pieces.range::<[u8], _>((Bound::Excluded(start), Bound::Unbounded));
        later.next().is_some_and(|piece| piece.starts_with(start))
    }
}

/// The parts of a text that are read as one.
struct View<'a> {
    text: &'a str,
    parts: Vec<Range<usize>>,
}

impl<'a> View<'a> {
    /// The whole text, and the text without its provisioners' labels.
    fn all_of(text: &'a str) -> impl Iterator<Item = Self> {
        let unlabelled = |(start, line): (usize, &str)| {
            start + line.find(LABEL_END).map_or(0, |at| at + LABEL_END.len())..start + line.len()
        };
        let whole = std::iter::once(0..text.len()).collect();
        let bare = text.contains(LABEL_END).then(|| lines(text).map(unlabelled).collect());
        [Some(whole), bare].into_iter().flatten().map(move |parts| Self { text, parts })
    }

    fn bytes(&self) -> Vec<u8> {
        let parts = self.parts.iter().map(|part| squeezed(&self.text[part.clone()]));
        parts.collect::<Vec<_>>().concat()
    }

    /// Where each of those bytes is in the text.
    fn places(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.parts.iter().cloned().flatten().filter(|at| fold(self.text.as_bytes()[*at]).is_some())
    }
}

fn squeezed(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for byte in text.as_bytes() {
        if let Some(byte) = fold(*byte) {
            bytes.push(byte);
        }
    }
    bytes
}

fn fold(byte: u8) -> Option<u8> {
    match byte {
        b' ' | b'\t' | b'\r' | b'\n' | b'\\' => None,
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        other => Some(other),
    }
}

/// The ways in which a value turns up in output.
fn forms(value: &str) -> Vec<String> {
    if is_trivial(value) {
        return Vec::new();
    }
    let quoted = serde_json::Value::from(value).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let by_go = json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026");
    let hcl = json.replace("${", "$${").replace("%{", "%%{");
    let query: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let mut forms = vec![value.into(), json.into(), by_go, hcl, query.replace('+', "%20"), query];
    forms.extend((0..3).map(|offset| base64_within(value, offset)));
    // A diff puts a mark before each line.
    forms.extend(value.lines().map(str::trim).filter(|line| !is_trivial(line)).map(String::from));
    forms
}

/// Masking such a value, like `true` or `admin`, would hit ordinary words and so give it away.
fn is_trivial(value: &str) -> bool {
    let bytes = squeezed(value);
    bytes.len() < 6 || (bytes.len() < 8 && bytes.iter().all(u8::is_ascii_alphabetic))
}

/// The digits that depend on the value alone, when `offset` other bytes are encoded before it.
fn base64_within(value: &str, offset: usize) -> String {
    let bytes = [&[0; 2][..offset], value.as_bytes()].concat();
    STANDARD_NO_PAD.encode(&bytes)[(offset * 4).div_ceil(3)..bytes.len() * 4 / 3].into()
}
