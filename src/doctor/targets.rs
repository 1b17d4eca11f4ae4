//! Which repositories a command is about.

use anyhow::{Context, Result, bail, ensure};

use crate::forge::Forges;
use crate::forge::admin::Admin;

/// Reads `OWNER/NAME` or `HOST/OWNER/NAME`, to a forge and a path there.
pub fn named<'a>(forges: &'a Forges, names: &'a [String]) -> Result<Vec<(&'a dyn Admin, &'a str)>> {
    let all = Vec::from_iter(forges.admins());
    let target = |name: &'a String| {
        // A value that has lost its flag may be a token, so the complaint does not quote it.
        let (first, rest) = name.split_once('/').filter(|_| !name.contains("://")).context(
            "write a repository as OWNER/NAME or HOST/OWNER/NAME, and look for a stray space",
        )?;
        let is_at = |forge: &&&dyn Admin| {
            let host = forge.host();
            [host.as_str(), host.without_port()].iter().any(|it| it.eq_ignore_ascii_case(first))
        };
        let (forge, path) = match (Vec::from_iter(all.iter().filter(is_at)).as_slice(), &all[..]) {
            ([forge], _) => (**forge, rest),
            (_, [only]) => (*only, name.as_str()),
            _ => bail!("there are several forges, so start each repository with its forge's host"),
        };
        ensure!(path.contains('/'), "name the repository's owner too, as HOST/OWNER/NAME");
        Ok((forge, path))
    };
    names.iter().map(target).collect()
}
