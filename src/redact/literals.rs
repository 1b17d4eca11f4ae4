//! Finds the credentials that a patch adds.

use serde::{Deserialize, Serialize};

use super::detect::{Kind, credentials};

const MOST: usize = 20;

/// Where a credential is written. It never holds the credential.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Literal {
    pub file: String,
    pub line: usize,
    pub kind: Kind,
}

/// Whether a file is one in which `password = "…"` is no mere example.
pub fn is_code(file: &str) -> bool {
    let file = file.strip_suffix(".json").unwrap_or(file);
    [".tf", ".tofu", ".tfvars", ".hcl"].iter().any(|ending| file.ends_with(ending))
}

/// The first few in a patch that has no context lines and no prefixes on its paths.
pub fn added_literals(patch: &str) -> Vec<Literal> {
    let mut found: Vec<Literal> = Vec::new();
    for section in patch.split("\ndiff --git ") {
        let mut hunks = section.split("\n@@ ");
        let header = hunks.next().and_then(|header| header.rsplit_once("\n+++ "));
        let Some(file) = header.map(|(_, name)| name.trim_matches(['\t', '"'])) else { continue };
        for (first, added) in hunks.filter_map(added_lines) {
            let mut spans = credentials(&added);
            spans.retain(|(kind, _)| *kind != Kind::Password || is_code(file));
            spans.sort_by_key(|(_, span)| span.start);
            let (mut line, mut counted) = (first, 0);
            for (kind, span) in spans {
                line += added[counted..span.start].matches('\n').count();
                counted = span.start;
                if found.last().is_none_or(|last| (&*last.file, last.line) != (file, line)) {
                    found.push(Literal { file: file.into(), line, kind });
                }
                if found.len() == MOST {
                    return found;
                }
            }
        }
    }
    found
}

/// The number of a hunk's first new line, and those lines.
fn added_lines(hunk: &str) -> Option<(usize, String)> {
    let first = hunk.split_once('+')?.1.split([',', ' ']).next()?.parse().ok()?;
    let lines = hunk.split_inclusive('\n').skip(1).filter_map(|line| line.strip_prefix('+'));
    Some((first, lines.collect()))
}
