//! Tells a credential by its shape, or by the name that it is given.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::MASK;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Token,
    PrivateKey,
    /// Told only by where it stands: after a secret's name, or in a URL.
    Password,
}

/// The prefixes that issuers give their tokens so that they can be found.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"(?-u)\b(?:gh[pousr]_\w{36,}|github_pat_\w{40,}|gl(?:pat|dt|rt|ptt)-[\w.-]{20,}",
        r"|A[KS]IA[A-Z2-7]{16}\b|AIza[\w-]{35}|xox[abeprs]-\d[\w-]{20,}|[rs]k_live_\w{20,}",
        r"|hv[bs]\.[\w-]{24,}|\w{14}\.atlasv1\.[\w=-]{40,}|npm_[[:alnum:]]{36}|do[opr]_v1_\w{64}",
        r"|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}|hooks\.slack\.com/services/T[\w/]{30,})",
    ))
});

/// Each of its lines may start with a provisioner's label.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"(?-u)-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\n[ -~]*-exec\): |\s|\\[rn])*",
        r"([[:alnum:]+/]{32}(?:\n[ -~]*-exec\): |[[:alnum:]+/=\s]|\\[rn])*)",
    ))
});

/// How a name ends that holds a secret. `secret_name` and `token_ttl` hold none.
const SECRET_NAMES: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "accountkey",
    "secretkey",
    "privatekey",
    "encryptionkey",
    "sharedkey",
    "secretstring",
    "connectionstring",
];

const PLACEHOLDERS: [&str; 6] =
    ["password", "changeme", "required", "optional", "disabled", "placeholder"];

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// Everything in `text` that looks like a credential. The cost is linear.
pub fn credentials(text: &str) -> Vec<(Kind, Range<usize>)> {
    let tokens = TOKEN.find_iter(text).filter(|token| !token.as_str().ends_with("EXAMPLE"));
    let mut found: Vec<_> = tokens.map(|token| (Kind::Token, token.range())).collect();
    if text.contains("PRIVATE KEY") {
        let keys = PRIVATE_KEY.captures_iter(text).filter_map(|key| key.get(1));
        found.extend(keys.map(|key| (Kind::PrivateKey, key.range())));
    }
    let in_urls = in_urls(text).filter(|span| is_literal(&text[span.clone()]));
    found.extend(in_urls.chain(assigned(text)).map(|span| (Kind::Password, span)));
    found
}

/// Where a private key starts that has not ended yet.
pub(super) fn unfinished_key(text: &str) -> Option<usize> {
    const MARK: &str = "PRIVATE KEY-----";
    let start = text.contains(MARK).then(|| text.rfind("-----BEGIN "))??;
    let (_, body) = text[start..].split_once(MARK)?;
    let is_body = |c: char| c.is_ascii_alphanumeric() || c.is_whitespace() || "+/=\\".contains(c);
    let mut lines = body.lines().map(|line| line.rsplit("-exec): ").next().unwrap_or(line));
    lines.all(|line| line.chars().all(is_body)).then_some(start)
}

/// Whether an attribute or a variable of this name, with this value, holds a credential.
pub fn is_named_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) && is_literal(value) && !is_reference(name, value)
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-'], "");
    SECRET_NAMES.iter().any(|ending| name.ends_with(ending))
}

fn is_literal(value: &str) -> bool {
    let is_variable =
        value.strip_prefix('$').is_some_and(|name| !name.contains(char::is_lowercase));
    let is_stand_in = is_variable
        || ["${", "{{", "$(", MASK].iter().any(|hole| value.contains(hole))
        || (value.starts_with('<') && value.ends_with('>'))
        || PLACEHOLDERS.iter().any(|word| value.eq_ignore_ascii_case(word));
    let is_varied = value.bytes().any(|byte| Some(byte) != value.bytes().next());
    value.len() >= 6 && is_varied && !is_stand_in
}

/// Whether the value only says where a secret is kept.
fn is_reference(name: &str, value: &str) -> bool {
    let is_slug = |text: &str| text.chars().all(|c| c.is_ascii_lowercase() || "-_/.".contains(c));
    ["arn:", "projects/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || ((name == "secret" || value.starts_with('/')) && is_slug(value))
}

/// The values in `password = "…"` and `"token": "…"`, and both of `secret = "…" -> "…"`.
fn assigned(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for (quote, _) in text.match_indices('"') {
        let Some(left) = text[..quote].trim_end_matches(' ').strip_suffix(['=', ':']) else {
            continue;
        };
        let left = left.trim_end_matches(' ');
        // The first branch of a conditional is no name.
        let is_spaced_colon = text[left.len()..].starts_with(" :");
        let left = left.strip_suffix('"').unwrap_or(left);
        let name = &left[left.trim_end_matches(is_name_char).len()..];
        if is_spaced_colon || !is_secret_name(name) {
            continue;
        }
        let old = quoted(text, quote + 1);
        let new = old.as_ref().and_then(|old| text[old.end..].strip_prefix("\" -> \""));
        let new = new.and_then(|rest| quoted(text, text.len() - rest.len()));
        let values = old.into_iter().chain(new);
        spans.extend(values.filter(|span| is_named_secret(name, &text[span.clone()])));
    }
    spans
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// From `start` to the closing quote, if that is on the same line.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let mut is_escaped = false;
    for (at, c) in text[start..].char_indices() {
        match c {
            '\n' => break,
            '"' if !is_escaped => return Some(start..start + at),
            _ => is_escaped = c == '\\' && !is_escaped,
        }
    }
    None
}

fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let start = at + "://".len();
        let authority =
            text[start..].split(|c: char| c.is_whitespace() || "/\"".contains(c)).next()?;
        let (login, _) = authority.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        // Masking a password that is also the user's name would only point it out.
        (user != password).then_some(start + user.len() + 1..start + login.len())
    })
}

/// The passwords in a URL or a connection string, as written and decoded.
pub fn url_passwords(text: &str) -> Vec<String> {
    let settings = text.split(['?', '&', ';', ' ']).filter_map(|part| part.split_once('='));
    let settings = settings.filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value);
    let decoded = |written: &str| {
        let plain = written.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
        form_urlencoded::parse(plain.as_bytes()).map(|(text, _)| text).collect()
    };
    let written = in_urls(text).map(|span| &text[span]).chain(settings);
    written.flat_map(|password| [password.to_owned(), decoded(password)]).collect()
}

/// The secrets among environment variables.
pub fn in_environment(variables: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    const WORDS: [&str; 6] =
        ["TOKEN", "SECRET", "PASSWORD", "PRIVATE_KEY", "ACCESS_KEY", "CREDENTIALS"];
    const ENDINGS: [&str; 4] = ["_KEY", "_PASS", "_PAT", "_AUTH"];
    const POINTERS: [&str; 12] = [
        "_FILE",
        "_PATH",
        "_NAME",
        "_ARN",
        "_URI",
        "_URL",
        "_PREFIX",
        "_DIR",
        "_DIRECTORY",
        "_TTL",
        "_REGION",
        "_HOST",
    ];
    let mut secrets = Vec::new();
    for (name, value) in variables {
        let name = name.to_ascii_uppercase();
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let is_named = WORDS.iter().any(|word| name.contains(word)) || is_secret_name(&name);
        secrets.extend(url_passwords(&value));
        if (is_named || ends_in(&ENDINGS)) && !ends_in(&POINTERS) {
            secrets.extend(credentials(&value).into_iter().map(|(_, span)| value[span].to_owned()));
            secrets.push(value);
        }
    }
    secrets
}
