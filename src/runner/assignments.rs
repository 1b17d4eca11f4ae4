//! What a `multienv` step prints: `A=1,B="x,y",C='z'`.

use anyhow::{Context, Result, ensure};

/// An error quotes none of the text, which may be a secret.
pub fn parse(text: &str) -> Result<Vec<(String, String)>> {
    const FORM: &str = "`multienv` must print NAME=value pairs with commas between them";
    let (mut rest, mut variables) = (text.trim(), Vec::new());
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=').context(FORM)?;
        let name = name.trim();
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        ensure!(is_name && !name.is_empty(), FORM);
        let (value, after) =
            value(after).context("a quote that `multienv` printed is not closed")?;
        ensure!(after.is_empty() || after.starts_with(','), FORM);
        variables.push((name.to_owned(), value));
        rest = after.strip_prefix(',').unwrap_or(after).trim_start();
    }
    Ok(variables)
}

/// The value that `text` starts with, and what follows it.
fn value(text: &str) -> Option<(String, &str)> {
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let (value, rest) = text.split_at(text.find(',').unwrap_or(text.len()));
        return Some((value.into(), rest));
    };
    let (mut value, mut letters) = (String::new(), text[1..].chars());
    loop {
        match letters.next()? {
            letter if letter == quote => return Some((value, letters.as_str())),
            '\\' if quote == '"' && letters.as_str().starts_with(['"', '\\']) => {
                value.extend(letters.next());
            }
            letter => value.push(letter),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_read_whole_or_not_at_all() {
        for (text, expected) in [
            (" \n", Some("")),
            (r#"A=1,B="x,y",C='z'"#, Some("A:1 B:x,y C:z")),
            ("A=,B=b==,\n", Some("A: B:b==")),
            (r#"A="\"é\"\n", B='\'"#, Some(r#"A:"é"\n B:\"#)),
            ("A", None),
            ("=1", None),
            ("Logged in.\nA=1", None),
            ("A='open", None),
            ("A='x'y", None),
        ] {
            let pairs = |list: Vec<(String, String)>| {
                Vec::from_iter(list.iter().map(|(name, value)| format!("{name}:{value}"))).join(" ")
            };
            assert_eq!(parse(text).ok().map(pairs).as_deref(), expected, "{text}");
        }
    }
}
