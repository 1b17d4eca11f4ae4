//! Targets that are patterns: a glob after `-d`, or a regular expression after `-p`.

use globset::GlobBuilder;
use regex::RegexBuilder;

use super::commands::NoMatch;
use super::ledger::{Ledger, MOST_ROOTS};
use crate::command::Target;
use crate::model::RootId;
use crate::roots::Root;

/// Bytes, once compiled.
const LARGEST_REGEXP: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    pub roots: Vec<RootId>,
    /// Whether the one root was spelt out. Only that destroys a root or takes back a skip, so a
    /// pattern can do nothing that a command with no target would not.
    pub is_named: bool,
}

/// How far a pattern goes.
#[derive(Debug, Clone, Copy)]
pub struct Reach {
    pub regexps: bool,
    pub unaffected_roots: bool,
}

impl Ledger {
    /// A target is a pattern only if no root has that very name or directory.
    pub fn choose(
        &self,
        target: &Target,
        repository: &[Root],
        reach: Reach,
    ) -> Result<Selection, NoMatch> {
        let known = match self.select(target, repository) {
            Err(NoMatch::Unknown(known)) => known,
            named => return Ok(Selection { roots: named?, is_named: *target != Target::All }),
        };
        let mut roots = self.matching(target, &known, reach)?;
        // When none is affected they all stay, so that the reply can say that.
        if !reach.unaffected_roots && roots.iter().any(|id| self.get(id).is_some()) {
            roots.retain(|id| self.get(id).is_some());
        }
        let added = roots.iter().filter(|id| self.get(id).is_none()).count();
        match roots.len() {
            0 => Err(NoMatch::Unknown(known)),
            _ if self.affected().count() + added > MOST_ROOTS => Err(NoMatch::TooMany),
            _ => Ok(Selection { roots, is_named: false }),
        }
    }

    fn matching(
        &self,
        target: &Target,
        known: &[RootId],
        reach: Reach,
    ) -> Result<Vec<RootId>, NoMatch> {
        let those =
            |fits: &dyn Fn(&RootId) -> bool| known.iter().filter(|id| fits(id)).cloned().collect();
        match target {
            Target::Place { dir, workspace } if dir.as_str().contains(['*', '?', '[', '{']) => {
                let glob = GlobBuilder::new(dir.as_str()).literal_separator(true).build();
                let glob = glob.map_err(|_| NoMatch::BadPattern)?.compile_matcher();
                let in_workspace =
                    |id: &RootId| workspace.as_ref().is_none_or(|it| *it == id.workspace);
                Ok(those(&|id| glob.is_match(id.dir.as_str()) && in_workspace(id)))
            }
            Target::Name(pattern) if reach.regexps => {
                let build = |text: &str| RegexBuilder::new(text).size_limit(LARGEST_REGEXP).build();
                // By itself first, or `a)|(b` would slip out of the anchors.
                let regexp = build(pattern).and_then(|_| build(&format!("^(?:{pattern})$")));
                let regexp = regexp.map_err(|_| NoMatch::BadPattern)?;
                let roots: Vec<_> =
                    those(&|id| id.name.as_ref().is_some_and(|it| regexp.is_match(it)));
                let prefixes = &self.summary.preferences.allowed_regexp_prefixes;
                let has_prefix = |text: &String| prefixes.iter().any(|it| text.starts_with(it));
                // The names are held to it too, or `dev/|.*` would pass.
                let is_prefixed =
                    roots.iter().flat_map(|id| &id.name).chain([pattern]).all(has_prefix);
                if roots.len() > 1 && !prefixes.is_empty() && !is_prefixed {
                    return Err(NoMatch::Prefix(prefixes.clone()));
                }
                Ok(roots)
            }
            Target::Name(name) if name.contains(['*', '+', '?', '[', '(', '|']) => {
                Err(NoMatch::RegexpsOff)
            }
            _ => Ok(Vec::new()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::testing::{planning, root};

    #[test]
    fn a_pattern_is_never_a_name() {
        let ids = [
            ("envs/a", "default", "dev/a"),
            ("envs/a", "blue", "dev/a-blue"),
            ("envs/b", "default", "prod/b"),
            ("odd[1]", "default", "odd"),
            ("envs/c", "default", "dev/c"),
            ("envs/c/deep", "default", "deep"),
        ]
        .map(|(dir, workspace, name)| RootId {
            dir: dir.parse().unwrap(),
            workspace: workspace.parse().unwrap(),
            name: Some(name.into()),
        });
        let (mut ledger, _) = planning(ids[..4].to_vec());
        ledger.summary.preferences.allowed_regexp_prefixes = vec!["dev/".into()];
        let place = |dir: &str, workspace: Option<&str>| Target::Place {
            dir: dir.parse().unwrap(),
            workspace: workspace.map(|it| it.parse().unwrap()),
        };
        let name = |text: &str| Target::Name(text.into());
        let near = Reach { regexps: true, unaffected_roots: false };
        let far = Reach { unaffected_roots: true, ..near };
        for (target, reach, expected) in [
            (place("odd[1]", None), near, "named odd"),
            (name("dev/a"), near, "named dev/a"),
            (place("envs/*", None), near, "dev/a-blue dev/a prod/b"),
            (place("envs/*", None), far, "dev/a-blue dev/a prod/b dev/c"),
            (place("envs/*", Some("blue")), far, "dev/a-blue"),
            (place("**/{deep,none}", None), near, "deep"),
            (place("none/*", None), far, "Unknown"),
            (place("envs/[", None), far, "BadPattern"),
            (name("dev/.*"), far, "dev/a-blue dev/a dev/c"),
            (name("prod/."), near, "prod/b"),
            (name("od|rod/b"), near, "Unknown"),
            (name("od)|(x"), near, "BadPattern"),
            (name(".*"), near, "Prefix"),
            (name("dev/|.*"), near, "Prefix"),
            (name("dev/.*"), Reach { regexps: false, ..near }, "RegexpsOff"),
        ] {
            let found = match ledger.choose(&target, &ids.clone().map(root), reach) {
                Ok(Selection { roots, is_named }) => {
                    let names = Vec::from_iter(roots.iter().map(RootId::to_string)).join(" ");
                    if is_named { format!("named {names}") } else { names }
                }
                Err(no_match) => format!("{no_match:?}").split('(').next().unwrap().into(),
            };
            assert_eq!(found, expected, "{target}");
        }
    }
}
