//! `mangrove check`

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use secrecy::ExposeSecret;

use super::layers;
use super::roots::{print, read_rules, survey_all};
use crate::config::{Fate, FileKind, RepoConfig, RepoRules, Rules, check_references, is_glob};
use crate::git::Checkout;
use crate::model::Repo;
use crate::web::check_metrics_endpoint;

#[derive(clap::Args)]
pub struct Arguments {
    /// A repo file, server rules or a --config file [default: this checkout's repo file]
    file: Option<PathBuf>,

    /// Server rules to check, and to check the repo file against
    #[arg(long, value_name = "FILE")]
    repo_config: Option<PathBuf>,

    /// The repository whose rules apply [default: this checkout's]
    #[arg(long, value_name = "HOST/OWNER/NAME", requires = "repo_config", value_parser = repo)]
    repo: Option<Repo>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let folder = arguments.file.as_deref().and_then(Path::parent).filter(|dir| dir.is_dir());
    let folder = folder.unwrap_or(Path::new("."));
    let checkout = Checkout::around(folder).ok();
    let top = checkout.as_ref().map_or(folder, Checkout::top);

    let mut served = None;
    if let Some(path) = &arguments.repo_config {
        let rules = read_rules(path)?;
        report_rules(&path.display().to_string(), &rules)?;
        let repo = match (&arguments.repo, &checkout) {
            (Some(repo), _) => repo.clone(),
            (None, Some(checkout)) => checkout.repo()?,
            (None, None) => Checkout::unnamed_repo()?,
        };
        served = Some((rules.for_repo(&repo), repo));
    }
    let unknown = RepoRules::allowing_all();
    let rules = served.as_ref().map_or(&unknown, |(rules, _)| rules);
    let repo = served.as_ref().map(|(_, repo)| repo);

    let Some(path) = &arguments.file else {
        let Some(name) = RepoConfig::file_name(rules, |name| top.join(name).exists())? else {
            let names = rules.repo_files().join(" or ");
            return report(&[], format!("there is no {names}, and none is needed"));
        };
        return check_repo_file(name, &read(&top.join(name))?, rules, repo, top);
    };
    let (name, bytes) = (path.display().to_string(), read(path)?);
    match FileKind::of(&name, &bytes)? {
        FileKind::RepoFile => {
            // Fails if the file is the `.yml` twin of one that the server looks for.
            RepoConfig::file_name(rules, |candidate| path.ends_with(candidate))?;
            check_repo_file(&name, &bytes, rules, repo, top)
        }
        FileKind::Rules => report_rules(&name, &Rules::parse(&name, &bytes)?),
        FileKind::Settings => check_settings(&name, &bytes),
    }
}

/// `repo` is the one that the rules are for. Without it, they allow everything.
fn check_repo_file(
    name: &str,
    bytes: &[u8],
    rules: &RepoRules,
    repo: Option<&Repo>,
    top: &Path,
) -> Result<()> {
    let config = RepoConfig::resolve(rules, Some((name, bytes)))?;
    let mut warnings = config.warnings.clone();
    match check_references(config.projects(), |dir| top.join(dir.as_str()).is_dir()) {
        Err(error) if repo.is_some() => return Err(error.into()),
        // The file may be far from its repository.
        unknown => warnings.extend(unknown.err().map(|error| error.to_string())),
    }
    if top.join(".git").exists() {
        let dirs = BTreeSet::from_iter(config.projects().iter().map(|it| it.id.dir.as_str()));
        let missing = dirs.into_iter().filter(|dir| !is_glob(dir) && !top.join(dir).exists());
        warnings
            .extend(missing.map(|dir| format!("{name}: `{dir}` does not exist, so it is no root")));
    }
    if is_in_force(bytes, rules, top) {
        survey_all(&Checkout::around(top)?, rules).context(name.to_owned())?;
    }
    let scope = match repo {
        Some(repo) => format!("under the rules for {repo}"),
        None => "in form; add --repo-config to check what it may set".to_owned(),
    };
    let projects = counted(config.projects().len(), "project", "projects");
    report(&warnings, format!("{name}: a repo file with {projects}, valid {scope}"))
}

/// Whether this is the checkout's own repo file, which can then be tried on the code.
fn is_in_force(bytes: &[u8], rules: &RepoRules, top: &Path) -> bool {
    let own = RepoConfig::file_name(rules, |name| top.join(name).exists()).ok().flatten();
    top.join(".git").exists()
        && own.is_some_and(|own| read(&top.join(own)).is_ok_and(|it| it == bytes))
}

fn check_settings(name: &str, bytes: &[u8]) -> Result<()> {
    let (settings, keys) = layers::settings_in(name, bytes)?;
    let place = |flag: &str| keys.iter().find(|it| it.flag == flag).map_or(name, |it| &it.place);
    let mut warnings = Vec::new();
    for flag in &settings.foreign.0 {
        match flag.fate {
            Fate::Met => {}
            Fate::Harmless => warnings.push(format!("{}: {flag}", place(flag.name))),
            Fate::Fatal => bail!("{}: {flag}", place(flag.name)),
        }
    }
    let mut notifications = settings.notifications.clone();
    notifications.slack_token.get_or_insert_with(|| "a variable may give it".into());
    notifications.read_webhooks().with_context(|| place("webhooks").to_owned())?;
    notifications.read_headers().with_context(|| place("webhook-http-headers").to_owned())?;
    if let Some(json) = &settings.repo_config_json {
        let origin = format!("{}: `repo-config-json`", place("repo-config-json"));
        warnings.extend(Rules::parse(&origin, json.expose_secret().as_bytes())?.warnings);
    }
    report(
        &warnings,
        format!("{name}: valid settings with {}", counted(keys.len(), "flag", "flags")),
    )
}

fn report_rules(name: &str, rules: &Rules) -> Result<()> {
    rules.metrics_endpoint().map(check_metrics_endpoint).transpose().context(name.to_owned())?;
    let entries = counted(rules.entry_count(), "entry", "entries");
    report(&rules.warnings, format!("{name}: valid server rules with {entries}"))
}

fn report(warnings: &[String], verdict: String) -> Result<()> {
    for warning in warnings {
        print(&mut io::stderr(), &[format!("warning: {warning}")])?;
    }
    print(&mut io::stdout(), &[verdict])
}

fn counted(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn repo(text: &str) -> Result<Repo, &'static str> {
    let (host, path) = text.split_once('/').unwrap_or_default();
    let host = host.parse().ok().filter(|_| path.contains('/') && !path.starts_with('/'));
    let host = host.ok_or("write it as git.example.com/acme/infra")?;
    Ok(Repo { host, id: 0, path: path.to_owned() })
}
