//! Whether a line is addressed to us.

use super::words::split_first;

const NAMES: [&str; 2] = ["mangrove", "atlantis"];

/// The words that address this server, in lower case.
#[derive(Debug, Clone)]
pub struct Triggers(Kind);

#[derive(Debug, Clone)]
enum Kind {
    /// Our names, a mention, a slash or a bare command.
    Any { login: String },
    /// One word, for running beside another bot.
    Only { name: String },
}

/// How a line opens, and what follows that.
pub(super) enum Opening<'a> {
    Name(&'a str),
    Slash(&'a str),
    /// A slip in our name, or the engine's name in its place.
    WrongName {
        meant: &'static str,
        line: &'a str,
    },
    Bare(&'a str),
    Foreign,
}

impl Triggers {
    pub fn new(bot_login: &str, executable_name: Option<&str>) -> Self {
        Self(match executable_name {
            Some(name) => Kind::Only { name: name.to_lowercase() },
            None => Kind::Any { login: plain_login(&bot_login.to_lowercase()).to_owned() },
        })
    }

    pub(super) fn opening<'a>(&self, line: &'a str) -> Opening<'a> {
        let (word, rest) = split_first(line);
        let word = word.to_lowercase();
        let word = word.strip_suffix([':', ',']).unwrap_or(&word);
        let login = match &self.0 {
            Kind::Only { name } if word == name => return Opening::Name(rest),
            Kind::Only { .. } => return Opening::Foreign,
            Kind::Any { login } => login,
        };
        if NAMES.contains(&word) || word.strip_prefix('@').map(plain_login) == Some(login) {
            Opening::Name(rest)
        } else if word == "run" {
            // It opens many a sentence, so it counts for no more than no trigger does.
            Opening::Bare(rest)
        } else if let Some(meant) = meant_name(word) {
            Opening::WrongName { meant, line: rest }
        } else if let Some(command) = line.strip_prefix('/') {
            Opening::Slash(command)
        } else {
            Opening::Bare(line)
        }
    }
}

/// An app's login ends in `[bot]`, which people leave out.
fn plain_login(login: &str) -> &str {
    login.strip_suffix("[bot]").unwrap_or(login)
}

fn meant_name(word: &str) -> Option<&'static str> {
    if matches!(word, "terraform" | "tofu") {
        return Some(NAMES[0]);
    }
    // A quote or a mention is one character from our name too, but is no slip.
    let word = word.strip_prefix('/').unwrap_or(word);
    let is_slip = |name: &&str| strsim::osa_distance(word, name) <= 2;
    word.chars().all(char::is_alphabetic).then(|| NAMES.into_iter().find(is_slip)).flatten()
}
