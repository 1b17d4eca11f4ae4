//! The flags that say which commands there are, who may give them, and with what.

use std::path::PathBuf;
use std::str::FromStr;

use crate::model::Verb;

const USUAL_COMMANDS: &str = "version,plan,apply,unlock,approve_policies,cancel";

/// Atlantis has these too. Help is open to all, and no list can keep a plan from its guards.
const UNRESTRICTED: [&str; 2] = ["help", "policy_check"];

#[derive(Debug, Clone, clap::Args)]
pub struct CommandSettings {
    /// The commands that may be given. Also `import`, `state` and `all`; `apply` brings `skip` and `force-unlock`
    #[arg(long, value_name = "LIST", default_value = USUAL_COMMANDS, help_heading = "Commands")]
    pub allow_commands: AllowedCommands,

    /// Who may give which command on GitHub and Gitea, as `team:command` pairs; either may be `*` [default: every writer]
    #[arg(long, value_name = "LIST", help_heading = "Commands")]
    pub gh_team_allowlist: Option<TeamGrants>,

    /// The same for GitLab, as `group/path:command` pairs
    #[arg(long, value_name = "LIST", help_heading = "Commands")]
    pub gitlab_group_allowlist: Option<TeamGrants>,

    /// Let `-p` be a regular expression
    #[arg(long, help_heading = "Commands")]
    pub enable_regexp_cmd: bool,

    /// Refuse to plan a root that the merge request does not affect
    #[arg(long, help_heading = "Commands")]
    pub restrict_file_list: bool,

    /// Engine arguments to refuse after `--`, of those that are allowed at all
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "Commands"
    )]
    pub blocked_extra_args: Vec<String>,

    /// Directories of the server whose files a comment's `-var-file` may name
    #[arg(long, value_name = "DIRS", value_delimiter = ',', value_parser = absolute, help_heading = "Commands")]
    pub var_file_allowlist: Vec<PathBuf>,

    /// Refuse an `apply` that has no target
    #[arg(long, help_heading = "Commands")]
    pub disable_apply_all: bool,

    /// Plan only when a comment asks for it
    #[arg(long, help_heading = "Commands")]
    pub disable_autoplan: bool,

    /// Plan a merge request that has this label only when a comment asks for it
    #[arg(long, value_name = "LABEL", help_heading = "Commands")]
    pub disable_autoplan_label: Option<String>,

    /// Refuse `unlock` on a merge request that has this label
    #[arg(long, value_name = "LABEL", help_heading = "Commands")]
    pub disable_unlock_label: Option<String>,

    /// Dismiss a merge request's approvals on each `plan` comment
    #[arg(long, help_heading = "Commands")]
    pub discard_approval_on_plan: bool,

    /// React to each command with this emoji, such as `eyes`
    #[arg(long, value_name = "NAME", help_heading = "Commands")]
    pub emoji_reaction: Option<String>,

    /// Without --allow-fork-prs, write no comment on a fork's merge request
    #[arg(long, help_heading = "Commands")]
    pub silence_fork_pr_errors: bool,
}

fn absolute(text: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(text.trim())
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The verbs that one word of a list stands for.
fn verbs(word: &str, wildcard: &str) -> Result<Vec<Verb>, String> {
    match Verb::called(word) {
        Some(named) => Ok(Vec::from_iter(
            Verb::ALL.into_iter().filter(|it| *it == named || it.permission() == named),
        )),
        None if word.eq_ignore_ascii_case(wildcard) => Ok(Verb::ALL.into()),
        None if UNRESTRICTED.iter().any(|it| it.eq_ignore_ascii_case(word)) => Ok(Vec::new()),
        None => Err(format!(
            "`{word}` is not a command; use {} or {wildcard}",
            Verb::ALL.map(Verb::word).join(", ")
        )),
    }
}

#[derive(Debug, Clone)]
pub struct AllowedCommands(Vec<Verb>);

impl AllowedCommands {
    pub fn has(&self, verb: Verb) -> bool {
        self.0.contains(&verb)
    }
}

impl FromStr for AllowedCommands {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let list = if list.is_empty() { USUAL_COMMANDS } else { list };
        let each: Result<Vec<_>, _> = items(list).map(|word| verbs(word, "all")).collect();
        Ok(Self(each?.concat()))
    }
}

/// Which teams may give which commands.
#[derive(Debug, Clone)]
pub struct TeamGrants(Vec<(String, Vec<Verb>)>);

impl TeamGrants {
    const ANYONE: &str = "*";

    /// An empty list is one that was not set.
    pub fn restricts(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn is_open(&self, verb: Verb) -> bool {
        self.0.iter().any(|(team, verbs)| team == Self::ANYONE && verbs.contains(&verb))
    }

    /// The teams that are granted `verb`, or with `None` all that are named.
    pub fn teams(&self, verb: Option<Verb>) -> Vec<&str> {
        let granted = self.0.iter().filter(|(_, verbs)| verb.is_none_or(|it| verbs.contains(&it)));
        let mut teams = Vec::from_iter(granted.map(|(team, _)| team.as_str()));
        teams.retain(|team| *team != Self::ANYONE);
        teams.sort_unstable();
        teams.dedup();
        teams
    }
}

impl FromStr for TeamGrants {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let grant = |item: &str| match item.rsplit_once(':') {
            Some((team, word)) if !team.trim().is_empty() => {
                Ok((team.trim().to_owned(), verbs(word.trim(), "*")?))
            }
            _ => Err(format!("`{item}` is not a pair; write it as in `platform:apply`")),
        };
        items(list).map(grant).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_commands_from_atlantis_keeps_its_meaning() {
        for (list, expected) in [
            ("", "plan apply skip unlock cancel approve_policies force-unlock version"),
            ("plan, Import,policy_check", "plan import"),
            ("skip,state", "skip state"),
            ("plan,all", &Verb::ALL.map(Verb::word).join(" ")),
        ] {
            let allowed: AllowedCommands = list.parse().unwrap();
            let verbs = Verb::ALL.into_iter().filter(|verb| allowed.has(*verb));
            assert_eq!(Vec::from_iter(verbs.map(Verb::word)).join(" "), expected);
        }
    }

    #[test]
    fn a_slip_in_a_list_is_refused() {
        assert!("plan,aply".parse::<AllowedCommands>().unwrap_err().contains("`aply` is not"));
        for (list, cause) in [("ops", "not a pair"), (":plan", "not a pair"), ("ops:all", "`all`")]
        {
            assert!(list.parse::<TeamGrants>().unwrap_err().contains(cause), "{list}");
        }
    }
}
