//! What the operator adds to, and takes from, the engine arguments that a comment may give.

use std::path::{Path, PathBuf};

use super::{Mistake, Parsed};

#[derive(Default)]
pub struct ArgumentLimits<'a> {
    /// Each is `-flag`, or `-flag=value` to block only that.
    pub blocked: &'a [String],
    /// Where a `-var-file` with an absolute path may be.
    pub var_file_dirs: &'a [PathBuf],
}

impl Parsed {
    pub fn within(self, limits: &ArgumentLimits) -> Self {
        let Self::Run(command) = &self else { return self };
        let mistake = command.ask.engine_args().iter().find_map(|arg| limits.breach(arg));
        mistake.map_or(self, Self::Reply)
    }
}

impl ArgumentLimits<'_> {
    fn breach(&self, arg: &str) -> Option<Mistake> {
        let (flag, value) = parts(arg);
        let blocks = |entry: &String| match parts(entry) {
            (blocked, None) => blocked == flag,
            (blocked, Some(only)) => blocked == flag && only == value.unwrap_or("true"),
        };
        if self.blocked.iter().any(blocks) {
            return Some(Mistake::BlockedArgument(flag.into()));
        }
        let file = value.filter(|file| flag == "var-file" && file.starts_with('/'))?;
        let is_listed = self.var_file_dirs.iter().any(|dir| Path::new(file).starts_with(dir));
        (!is_listed).then(|| Mistake::UnlistedVarFile(file.into()))
    }
}

fn parts(arg: &str) -> (&str, Option<&str>) {
    let arg = arg.trim().trim_start_matches('-');
    match arg.split_once('=') {
        Some((flag, value)) => (flag, Some(value).filter(|value| !value.is_empty())),
        None => (arg, None),
    }
}
