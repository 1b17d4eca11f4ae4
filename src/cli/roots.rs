//! `mangrove roots`

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::roots_listing::Listing;
use crate::config::{RepoRules, Rules};
use crate::git::{self, Checkout, Snapshot};
use crate::model::RepoPath;
use crate::roots::{self, Context, Survey, Tree, TreeEntry};
use crate::runner::operator_environment;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only the roots affected since this branch left REF, uncommitted changes included
    #[arg(long, value_name = "REF", conflicts_with = "changed")]
    base: Option<String>,

    /// Only the roots that a change to these files or directories affects
    #[arg(long, value_name = "PATH", num_args = 1..)]
    changed: Vec<PathBuf>,

    /// Leave out the projects whose `branch` does not match this one
    #[arg(long, value_name = "NAME")]
    base_branch: Option<String>,

    /// Print a JSON list
    #[arg(long, conflicts_with = "mermaid")]
    json: bool,

    /// Print the order as a Mermaid diagram
    #[arg(long)]
    mermaid: bool,

    /// YAML file with the server rules
    #[arg(long, value_name = "FILE")]
    repo_config: Option<PathBuf>,
}

pub fn show(arguments: &Arguments) -> Result<()> {
    let listing = list(arguments)?;
    let (mut stdout, mut stderr) = (io::stdout(), io::stderr());
    if arguments.json || arguments.mermaid {
        let text = if arguments.json { listing.json()? } else { listing.mermaid() };
        print(&mut stdout, &[text])?;
        print(&mut stderr, &listing.remarks())
    } else {
        print(&mut stdout, &[vec![listing.table()], listing.remarks()].concat())
    }
}

fn list(arguments: &Arguments) -> Result<Listing> {
    git::check_version()?;
    let rules = arguments.repo_config.as_deref().map(read_rules).transpose()?.unwrap_or_default();
    let here = std::env::current_dir().context("cannot tell the current directory")?;
    let checkout = Checkout::around(&here)?;
    let snapshot = checkout.snapshot()?;

    let (base, changed, listing): (_, _, fn(_) -> _) = match (&arguments.base, &*arguments.changed)
    {
        (Some(base), _) => {
            let base = checkout.at_fork_from(base)?;
            let changed = snapshot.changes_from(&base);
            (base, changed, Listing::affected)
        }
        // With every file taken as new, the survey also names all that belongs to no root.
        (None, []) => (Vec::new(), snapshot.changes_from(&[]), Listing::all),
        (None, paths) => {
            let base = checkout.committed()?;
            let named = paths.iter().map(|path| checkout.locate(&here.join(path)));
            let changed = files_at(&named.collect::<Result<Vec<_>>>()?, &snapshot, &base);
            (base, changed, Listing::affected)
        }
    };

    let rules = rules.for_repo(&checkout.repo()?);
    let base_branch = arguments.base_branch.as_deref();
    survey(&checkout, snapshot, base, &changed, &rules, base_branch).map(listing)
}

pub(super) fn survey_all(checkout: &Checkout, rules: &RepoRules) -> Result<Survey> {
    let snapshot = checkout.snapshot()?;
    let changed = snapshot.changes_from(&[]);
    survey(checkout, snapshot, Vec::new(), &changed, rules, None)
}

fn survey(
    checkout: &Checkout,
    Snapshot { entries, blobs }: Snapshot,
    base: Vec<TreeEntry>,
    changed: &[RepoPath],
    rules: &RepoRules,
    base_branch: Option<&str>,
) -> Result<Survey> {
    let context = Context {
        repo: &checkout.repo()?,
        rules,
        base_branch,
        environment: &operator_environment(&[]),
        workspaces: &[],
        requested: &[],
    };
    let (tree, base) = (Tree::new(entries, &blobs), Tree::new(base, &blobs));
    Ok(roots::survey(&tree, &base, changed, &context)?)
}

pub(super) fn read_rules(path: &Path) -> Result<Rules> {
    let name = path.display().to_string();
    let bytes = std::fs::read(path)
        .with_context(|| format!("cannot read the --repo-config file {name}"))?;
    Ok(Rules::parse(&name, &bytes)?)
}

/// A directory stands for the files that are or were in it, and any other path for itself.
fn files_at(named: &[RepoPath], snapshot: &Snapshot, base: &[TreeEntry]) -> Vec<RepoPath> {
    let mut known = Vec::from_iter(snapshot.entries.iter().chain(base).map(|e| e.path.clone()));
    known.sort();
    let mut files = BTreeSet::new();
    for path in named {
        let mut found = path.among(&known).peekable();
        if found.peek().is_none() {
            files.insert(path);
        }
        files.extend(found);
    }
    files.into_iter().cloned().collect()
}

/// A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(output: &mut impl Write, paragraphs: &[String]) -> Result<()> {
    if paragraphs.is_empty() {
        return Ok(());
    }
    match output.write_all((paragraphs.join("\n\n") + "\n").as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}
