//! Which guards a root gets. The repo file adds its own to the server's, so it can only be stricter,
//! unless `allowed_overrides` lets it replace them.

use super::error::{ConfigError, Place};
use super::guards::{CUSTOM, FROM_REPO_FILE, Guard, GuardTest, Owners};
use super::spanned::Spanned;
use super::written_guards::{self, Budget, DestroyGuard, Switch};
use super::written_rules::Override;
use super::{RepoRules, RootConfig};

/// What the repo file says for one root.
#[derive(Clone, Copy)]
pub(super) struct Wishes<'a> {
    pub budget: Option<&'a Spanned<Switch<Budget>>>,
    pub destroy_guard: Option<&'a Spanned<Switch<DestroyGuard>>>,
    pub policy_check: Option<&'a Spanned<bool>>,
}

impl Wishes<'_> {
    pub fn or(self, other: Self) -> Self {
        Self {
            budget: self.budget.or(other.budget),
            destroy_guard: self.destroy_guard.or(other.destroy_guard),
            policy_check: self.policy_check.or(other.policy_check),
        }
    }

    pub fn grant(
        self,
        file: &str,
        rules: &RepoRules,
        config: &mut RootConfig,
    ) -> Result<(), ConfigError> {
        let budget =
            self.budget.map(|it| Ok((Place::of(file, it), written_guards::budget(file, it)?)));
        let destroy_guard = self
            .destroy_guard
            .map(|it| (Place::of(file, it), written_guards::destroy_guard(&it.value)));
        let mut guards = Vec::new();
        for (key, served, wish) in [
            (Override::Budget, &rules.budget, budget.transpose()?),
            (Override::DestroyGuard, &rules.destroy_guard, destroy_guard),
        ] {
            guards.extend(match (served.clone().flatten(), wish) {
                (served, None) => Vec::from_iter(served),
                (Some(served), Some((place, wish))) if !rules.allows(key) => {
                    beside(served, wish, &place)?
                }
                (_, Some((_, wish))) => Vec::from_iter(wish),
            });
        }

        let is_ruled = rules.policy_check == Some(true);
        // As in Atlantis, a `false` that is not allowed is overlooked.
        let wish = self.policy_check.map(|it| it.value);
        if wish.filter(|on| *on || rules.allows(Override::PolicyCheck)).unwrap_or(is_ruled) {
            guards.extend(rules.policies.iter().cloned());
            let needs_one = config.custom_policy_check && rules.policies.is_empty();
            guards.extend(
                needs_one.then(|| Guard::new(CUSTOM, GuardTest::Workflow, Owners::default())),
            );
        }
        guards.iter_mut().for_each(|guard| guard.owners.add(&rules.owners));
        let budgeted = guards.iter().find_map(Guard::budget).map(|budget| budget.currency.clone());
        config.cost.currency = budgeted.or(config.cost.currency.take());
        config.guards = guards;
        Ok(())
    }
}

fn beside(served: Guard, wish: Option<Guard>, place: &Place) -> Result<Vec<Guard>, ConfigError> {
    let is_laxer =
        |own: &Guard| own.budget().zip(served.budget()).is_some_and(|(a, b)| a.is_laxer_than(b));
    let Some(mut own) = wish.filter(|own| !is_laxer(own)) else {
        return Err(place.error(format!(
            "this is laxer than the server's `{}`; remove it, or have the operator add that to \
             `allowed_overrides`",
            served.name
        )));
    };
    own.name.push_str(FROM_REPO_FILE);
    own.owners.add(&served.owners);
    Ok(vec![served, own])
}
