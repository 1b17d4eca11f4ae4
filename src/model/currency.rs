use std::str::FromStr;

use super::{Invalid, checked_string};

checked_string! {
    /// Three capital letters.
    Currency
}

impl FromStr for Currency {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_code = text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_alphabetic());
        let code = is_code.then(|| Self(text.to_ascii_uppercase()));
        code.ok_or_else(|| Invalid::new(text, "a currency such as USD or EUR"))
    }
}
