//! `when_modified` and `extra_inputs`: patterns that match as in a `.dockerignore`.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use globset::GlobSet;

use super::discovery::compile;
use super::error::{ConfigError, Place};
use super::written::Text;
use crate::model::RepoPath;

#[derive(Debug, Clone)]
pub struct WhenModified(Vec<Pattern>);

#[derive(Debug, Clone)]
struct Pattern {
    excludes: bool,
    /// The path up to the first wildcard.
    base: RepoPath,
    below: Option<Arc<GlobSet>>,
}

/// Compiling is slow, and most projects of a file repeat the same few globs.
#[derive(Default)]
pub(super) struct Globs(HashMap<String, Arc<GlobSet>>);

impl WhenModified {
    pub(super) fn parse(
        file: &str,
        dir: &RepoPath,
        written: &[Text],
        globs: &mut Globs,
    ) -> Result<Self, ConfigError> {
        let mut patterns = Vec::new();
        for text in written {
            let pattern = Pattern::parse(dir, text.value.trim(), globs);
            patterns.extend(pattern.map_err(|cause| Place::of(file, text).error(cause))?);
        }
        Ok(Self(patterns))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those of the sorted paths that match. One may come more than once.
    pub fn select<'a>(&'a self, sorted: &'a [RepoPath]) -> impl Iterator<Item = &'a RepoPath> {
        self.bases().flat_map(|base| base.among(sorted)).filter(|path| self.matches(path))
    }

    /// Whatever matches is one of these, or lies below one.
    pub fn bases(&self) -> impl Iterator<Item = &RepoPath> {
        self.0.iter().filter(|pattern| !pattern.excludes).map(|pattern| &pattern.base)
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        self.0.iter().rfind(|pattern| pattern.hits(path)).is_some_and(|last| !last.excludes)
    }
}

/// A flag's list: patterns from the top of the repository, between commas.
impl FromStr for WhenModified {
    type Err = globset::Error;

    fn from_str(list: &str) -> Result<Self, Self::Err> {
        let (top, mut globs) = (RepoPath::top(), Globs::default());
        let parse = |text: &str| Pattern::parse(&top, text.trim(), &mut globs).transpose();
        list.split(',').filter_map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Pattern {
    /// `None` for a pattern that can match nothing: an empty one, or one outside the repository.
    fn parse(
        dir: &RepoPath,
        text: &str,
        globs: &mut Globs,
    ) -> Result<Option<Self>, globset::Error> {
        let excludes = text.starts_with('!');
        let text = text.strip_prefix('!').unwrap_or(text).trim_start_matches('/');
        let Some(whole) = dir.join(text).filter(|_| !text.is_empty()) else { return Ok(None) };
        let shared = whole.segments().zip(dir.segments()).take_while(|(a, b)| a == b).count();
        let segments: Vec<&str> = whole.segments().collect();
        let wild = segments.iter().skip(shared).position(|s| s.contains(['*', '?', '[', '\\']));
        let (literal, rest) = segments.split_at(wild.map_or(segments.len(), |at| shared + at));
        let below = (!rest.is_empty()).then(|| globs.get(rest.join("/"))).transpose()?;
        Ok(RepoPath::top().join(&literal.join("/")).map(|base| Self { excludes, base, below }))
    }

    fn hits(&self, path: &RepoPath) -> bool {
        match (&self.below, path.below(&self.base)) {
            (Some(globs), Some(rest)) => globs.is_match(rest),
            (Some(_), None) => false,
            (None, rest) => rest.is_some() || *path == self.base,
        }
    }
}

impl Globs {
    fn get(&mut self, pattern: String) -> Result<Arc<GlobSet>, globset::Error> {
        if let Some(known) = self.0.get(&pattern) {
            return Ok(known.clone());
        }
        let mut glob = pattern.replace('{', "[{]").replace('}', "[}]");
        // `**.tf` reaches into subdirectories.
        if glob.strip_prefix("**").is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/')) {
            glob.replace_range(..2, "**/*");
        }
        // A pattern that matches a directory takes everything in it.
        let compiled = Arc::new(compile(&[&glob, &format!("{glob}/**")])?);
        self.0.insert(pattern, compiled.clone());
        Ok(compiled)
    }
}
