//! The flags whose type is `SecretString`. Each can come from a file, and none stays in the
//! process's arguments.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process;

use anyhow::{Context, Result, ensure};
use clap::builder::Resettable;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, value_parser};
use secrecy::{ExposeSecret, SecretString};

use crate::config::{SETTING_PREFIXES, file_flag, is_secret, variable_name};

/// Adds the secrets that are in files to `arguments`, as if they had been given. Returns the files.
pub fn read_files(
    flags: &Command,
    given: &ArgMatches,
    arguments: &mut Vec<OsString>,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for flag in flags.get_arguments() {
        let Some(file) = file_flag(flag).and_then(|id| given.get_one::<PathBuf>(&id)) else {
            continue;
        };
        let name = long(flag);
        let value = given.get_one::<SecretString>(flag.get_id().as_str());
        ensure!(
            value.is_none_or(|value| value.expose_secret().is_empty()),
            "--{name} and --{name}-file are both set; keep one"
        );
        // The path is left out in case the secret itself was given in its place.
        let text = std::fs::read_to_string(file)
            .with_context(|| format!("cannot read --{name}-file; check its path"))?;
        ensure!(!text.trim().is_empty(), "--{name}-file names an empty file");
        arguments.push(format!("--{name}={}", text.trim_end_matches(['\r', '\n'])).into());
        files.push(file.clone());
    }
    Ok(files)
}

/// Gives each secret `--name` a `--name-file`, which follows it in the help, unless it has one.
pub fn with_file_flags(flags: Command) -> Command {
    let is_new = |name: &String| flags.get_arguments().all(|flag| long(flag) != name);
    let twin = |flag: &Arg| {
        let name = file_flag(flag).filter(is_new)?;
        let twin = Arg::new(name.clone())
            .long(name)
            .value_name("FILE")
            .value_parser(value_parser!(PathBuf))
            .help(format!("File that holds --{}", long(flag)))
            .help_heading(Resettable::from(flag.get_help_heading().map(|it| it.to_owned().into())))
            .display_order(flag.get_display_order());
        Some(twin)
    };
    let added: Vec<Arg> = flags.get_arguments().filter_map(twin).collect();
    flags.args(added)
}

/// Anyone can read a process's arguments. So if those hold secrets, this starts the program again
/// in the same process, with the secrets as variables.
pub fn move_out_of_arguments(flags: &Command, given: &ArgMatches) -> Result<()> {
    let (mut arguments, mut variables) = (Vec::new(), Vec::new());
    for flag in flags.get_arguments() {
        let id = flag.get_id().as_str();
        if given.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        for value in given.get_raw(id).into_iter().flatten() {
            if is_secret(flag) && !value.is_empty() {
                variables.push((variable_name(SETTING_PREFIXES[0], long(flag)), value));
            } else if flag.is_positional() {
                arguments.push(value.to_owned());
            } else {
                let mut argument = OsString::from(format!("--{}=", long(flag)));
                argument.push(value);
                arguments.push(argument);
            }
        }
    }
    if variables.is_empty() {
        return Ok(());
    }
    let mut again = process::Command::new(std::env::current_exe()?);
    again.arg0(std::env::args_os().next().unwrap_or_default()).arg(flags.get_name());
    Err(again.args(arguments).envs(variables).exec())
        .context("cannot hide the secret flags; give them as variables or files")
}

fn long(flag: &Arg) -> &str {
    flag.get_long().unwrap_or_default()
}
