//! The only ways in which text from a repository, an engine or a forge enters a comment. Each keeps
//! it text: it cannot open or close markup, mention a person or run a quick action.

use std::fmt::Display;

use crate::gate::{Excerpt, Peer};

/// Bytes. Within every forge's limit, whether it counts characters or bytes, with our marker.
pub const COMMENT_LIMIT: usize = 65_000;

const CODE_LIMIT: usize = 300;
const PROSE_LIMIT: usize = 600;

pub fn code(text: &(impl Display + ?Sized)) -> String {
    let text = one_line(&text.to_string(), CODE_LIMIT).replace('`', "'");
    if text.is_empty() { text } else { format!("`{text}`") }
}

/// A sentence. What it has in backticks stays code, and so becomes any word that could be markup.
pub fn prose(text: &str) -> String {
    let text = one_line(text, PROSE_LIMIT);
    let mut words = Vec::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let quoted = rest.strip_prefix('`').and_then(|after| after.split_once('`'));
        let (word, after) = match quoted {
            Some((inside, after)) => {
                let (suffix, after) = after.split_once(' ').unwrap_or((after, ""));
                let gap = if is_plain(suffix) { "" } else { " " };
                (format!("{}{gap}{}", code(inside), word(suffix)), after)
            }
            None => {
                let (first, after) = rest.split_once(' ').unwrap_or((rest, ""));
                (word(first), after)
            }
        };
        words.push(word);
        rest = after;
    }
    words.join(" ")
}

fn word(text: &str) -> String {
    if is_plain(text) { text.to_owned() } else { code(text) }
}

fn is_plain(word: &str) -> bool {
    word.chars().all(|c| c.is_alphanumeric() || ".,;:'\"()-?…".contains(c))
        && !word.contains("www.")
}

fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    if line.len() <= limit {
        line
    } else {
        format!("{}…", &line[..line.floor_char_boundary(limit)])
    }
}

/// Makes rendered Markdown safe as a table's cell.
pub fn cell(markdown: &str) -> String {
    markdown.replace('\\', "/").replace('|', "\\|")
}

pub fn link(text: &str, url: &str) -> String {
    let encoded = url.replace('(', "%28").replace(')', "%29");
    let safe = |c: char| c.is_ascii_graphic() && !"<>`\\\"|".contains(c);
    if url.starts_with("http") && url.chars().all(safe) {
        format!("[{text}]({encoded})")
    } else {
        text.into()
    }
}

pub fn peer(peer: &Peer) -> String {
    link(&code(&peer.label), &peer.url)
}

/// The first `most` items, and how many more there are.
pub fn list(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// As many bullet points as fit in `room` bytes, and how many more there are.
pub fn bullets(items: impl IntoIterator<Item = String>, room: usize) -> String {
    let mut items = items.into_iter().peekable();
    let mut text = String::new();
    while let Some(item) = items.next_if(|item| text.len() + item.len() < room) {
        text.extend(["- ", &item, "\n"]);
    }
    match items.count() {
        0 => text.trim_end().into(),
        more => format!("{text}- and {more} more"),
    }
}

pub fn folded(summary: &str, markdown: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>")
}

/// Turns each fold into a heading. A line that starts with a fence is ours, since [`fenced`] indents
/// any other.
pub fn unfolded(markdown: &str) -> String {
    let (mut is_fenced, mut lines) = (false, Vec::new());
    for line in markdown.lines() {
        is_fenced ^= line.starts_with("```");
        let summary = line.strip_prefix("<details><summary>");
        match summary.and_then(|rest| rest.strip_suffix("</summary>")) {
            Some(summary) if !is_fenced => lines.push(format!("**{summary}**")),
            _ if !is_fenced && line == "</details>" => _ = lines.pop_if(|last| last.is_empty()),
            _ => lines.push(line.to_owned()),
        }
    }
    lines.join("\n")
}

/// A code block of at most `room` bytes, followed by a link to the rest when that is not all of it.
pub fn fenced(language: &str, excerpt: &Excerpt, room: usize, log_url: &str) -> String {
    let mut text = String::new();
    for line in excerpt.text.split('\n') {
        let line = line.replace(|c: char| c.is_control() && c != '\t', "");
        // Older GitLabs know only three-backtick fences, and run a `/command` outside of one.
        let indent = if line.starts_with(['/', '`']) { " " } else { "" };
        text.extend([indent, &line, "\n"]);
    }
    let notice = format!("\n\nThis is not all of it: see the {}.", link("full log", log_url));
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest_run + 1).max(3));
    let Some(room) = room.checked_sub(2 * fence.len() + language.len() + notice.len() + 2) else {
        return notice.trim_start().into();
    };
    let cut = excerpt.cut || text.len() > room;
    if text.len() > room {
        let kept = &text[..text.floor_char_boundary(room)];
        text = format!("{}\n", kept.rsplit_once('\n').map_or(kept, |(whole_lines, _)| whole_lines));
    }
    format!("{fence}{language}\n{text}{fence}{}", if cut { &notice } else { "" })
}

/// Joins the parts that are not empty.
pub fn paragraphs<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let parts: Vec<S> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\n\n")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(text: &str) -> Excerpt {
        Excerpt { text: text.into(), cut: false }
    }

    #[test]
    fn prose_keeps_words_and_disarms_the_rest() {
        for (text, expected) in [
            ("`tofu` is not on PATH; install it.", "`tofu` is not on PATH; install it."),
            ("ask @all\n/merge <b>", "ask `@all` `/merge` `<b>`"),
            ("see [x](http://y) and `a`@b", "see `[x](http://y)` and `a` `@b`"),
            ("a `stray tick", "a `'stray` tick"),
        ] {
            assert_eq!(prose(text), expected);
        }
    }

    #[test]
    fn a_fence_outlasts_its_content() {
        let block = fenced("", &excerpt("````\n\r/merge"), 1000, "http://log");
        assert_eq!(block, "`````\n ````\n /merge\n`````");
    }

    #[test]
    fn what_does_not_fit_is_cut_inside_the_fence() {
        let block = fenced("diff", &excerpt(&"é".repeat(5000)), 1001, "http://log");
        assert!(block.len() <= 1001, "{}", block.len());
        assert!(
            block.ends_with("é\n```\n\nThis is not all of it: see the [full log](http://log).")
        );
    }
}
