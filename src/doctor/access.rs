//! Whether the login is who the settings say, and may do what the server will.

use jiff::ToSpan;
use jiff::civil::Date;

use super::finding::{Finding, Level, Uses};
use crate::forge::admin::{Identity, Right};

const NOTICE_DAYS: i32 = 14;

/// `assumed` is the login that the server would take for its own.
pub fn login(identity: &Identity, assumed: &str, today: Date) -> Finding {
    let Identity { login, flag, expires } = identity;
    match expires {
        _ if !login.eq_ignore_ascii_case(assumed) => Finding::new(
            Level::Failure,
            "Login",
            format!(
                "it is {login} and not {assumed}, so the server would not find its own comments"
            ),
            format!("correct {flag}, or leave it out"),
        ),
        Some(day) if *day <= today.saturating_add(NOTICE_DAYS.days()) => {
            let text = format!("{login}, with a token that expires on {day}");
            Finding::warning("Login", text, "replace the token before then")
        }
        _ => Finding::ok("Login", login),
    }
}

pub fn rights(rights: &[Right], uses: Uses) -> Vec<Finding> {
    let held = rights.iter().filter(|right| right.is_held == Some(true));
    let held = Vec::from_iter(held.map(|right| right.name.as_str())).join(", ");
    let lack = |Right { name, need, is_held, fix }: &Right| {
        let (level, when) = uses.lack(*need)?;
        match is_held {
            Some(true) => None,
            Some(false) => Some(Finding::new(level, "Rights", format!("lacks {name}{when}"), fix)),
            None => {
                let text = format!("the forge does not show {name}");
                Some(Finding::new(Level::Unchecked, "Rights", text, fix))
            }
        }
    };
    let has = (!held.is_empty()).then(|| Finding::ok("Rights", format!("has {held}")));
    has.into_iter().chain(rights.iter().filter_map(lack)).collect()
}
