//! Guards as they are written, and what they come to.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroUsize;

use rust_decimal::Decimal;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::AddressPattern;
use super::error::{ConfigError, Place};
use super::guards::{
    self, BUDGET, Ceiling, DESTROY_GUARD, Guard, GuardTest, Measure, Owners, Period, Protected,
    Scope,
};
use super::spanned::Spanned;
use super::written::Text;
use crate::model::Currency;

/// `true`, `false`, or the keys of `T`. An untagged enum would lose the lines and the unknown keys.
pub enum Switch<T> {
    Off,
    On,
    With(T),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// A code such as `USD`.
    #[schemars(with = "String")]
    currency: Currency,
    /// Ceilings for each root.
    root: Option<Ceilings>,
    /// Ceilings for all the roots of the repository together.
    repository: Option<Ceilings>,
    /// Resources that may go without a price.
    ignore_unpriced: Option<Vec<AddressPattern>>,
    /// Who may waive it.
    owners: Option<Owners>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ceilings {
    monthly_increase: Option<Decimal>,
    yearly_increase: Option<Decimal>,
    monthly_total: Option<Decimal>,
    yearly_total: Option<Decimal>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DestroyGuard {
    /// Resources that may not be deleted or replaced. All, by default.
    addresses: Option<Vec<AddressPattern>>,
    /// Those among them that may.
    except: Option<Vec<AddressPattern>>,
    /// Who may waive it.
    owners: Option<Owners>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policies {
    /// Who may waive any guard.
    pub owners: Option<Owners>,
    /// How many owners it takes to waive a set.
    approve_count: Option<NonZeroUsize>,
    /// Whether a waiver outlasts its plan, while nothing new is found.
    sticky_policy_approvals: Option<bool>,
    policy_sets: Option<Vec<PolicySet>>,
    /// Has no effect.
    pub conftest_version: Option<Text>,
    /// Has no effect.
    policy_item_regex: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PolicySet {
    name: Text,
    /// A directory or a file of Rego, on the server.
    path: Text,
    /// Only `local`.
    source: Option<Text>,
    /// Who else may waive this set.
    owners: Option<Owners>,
    approve_count: Option<NonZeroUsize>,
    /// Keeps the author from waiving it.
    prevent_self_approve: Option<bool>,
    sticky_policy_approvals: Option<bool>,
    /// Has no effect.
    policy_item_regex: Option<Text>,
}

/// `None` when it is turned off.
pub(super) fn budget(
    file: &str,
    written: &Spanned<Switch<Budget>>,
) -> Result<Option<Guard>, ConfigError> {
    let error = |cause| Err(Place::of(file, written).error(cause));
    let budget = match &written.value {
        Switch::Off => return Ok(None),
        Switch::On => {
            return error(
                "a budget needs a `currency`, and a ceiling under `root` or `repository`",
            );
        }
        Switch::With(budget) => budget,
    };
    let scopes = [(Scope::Root, &budget.root), (Scope::Repository, &budget.repository)];
    let ceilings = scopes.into_iter().filter_map(|(scope, it)| Some(it.as_ref()?.at(scope)));
    let ceilings: Vec<Ceiling> = ceilings.flatten().collect();
    if ceilings.is_empty() {
        return error(
            "this budget has no ceiling; add one, such as `root: {monthly_increase: 100}`",
        );
    }
    if ceilings.iter().any(|ceiling| ceiling.amount < Decimal::ZERO) {
        return error("a ceiling cannot be below zero");
    }
    let (currency, ignore_unpriced) =
        (budget.currency.clone(), budget.ignore_unpriced.clone().unwrap_or_default());
    let test = GuardTest::Budget(guards::Budget { currency, ceilings, ignore_unpriced });
    Ok(Some(Guard::new(BUDGET, test, budget.owners.clone().unwrap_or_default())))
}

/// `None` when it is turned off.
pub(super) fn destroy_guard(written: &Switch<DestroyGuard>) -> Option<Guard> {
    let DestroyGuard { addresses, except, owners } = match written {
        Switch::Off => return None,
        Switch::On => &DestroyGuard::default(),
        Switch::With(guard) => guard,
    };
    let protected = Protected {
        addresses: addresses.clone().unwrap_or_else(|| vec![AddressPattern("*".into())]),
        except: except.clone().unwrap_or_default(),
    };
    Some(Guard::new(
        DESTROY_GUARD,
        GuardTest::Destruction(protected),
        owners.clone().unwrap_or_default(),
    ))
}

impl Ceilings {
    fn at(&self, scope: Scope) -> impl Iterator<Item = Ceiling> + use<> {
        let all = [
            (Measure::Increase, Period::Month, self.monthly_increase),
            (Measure::Increase, Period::Year, self.yearly_increase),
            (Measure::Total, Period::Month, self.monthly_total),
            (Measure::Total, Period::Year, self.yearly_total),
        ];
        all.into_iter().filter_map(move |(measure, period, amount)| {
            Some(Ceiling { scope, measure, period, amount: amount? })
        })
    }
}

impl Policies {
    pub(super) fn item_regexes(&self) -> impl Iterator<Item = &Text> {
        let of_sets = self.policy_sets.iter().flatten().flat_map(|set| &set.policy_item_regex);
        self.policy_item_regex.iter().chain(of_sets)
    }

    pub(super) fn guards(&self, file: &str) -> Result<Vec<Guard>, ConfigError> {
        let mut guards = Vec::<Guard>::new();
        for set in self.policy_sets.iter().flatten() {
            let name = set.name.value.as_str();
            if ["", BUDGET, DESTROY_GUARD].contains(&name)
                || guards.iter().any(|it| it.name == name)
            {
                return Err(
                    Place::of(file, &set.name).error("give this policy set a name of its own")
                );
            }
            if let Some(source) = set.source.as_ref().filter(|source| source.value != "local") {
                return Err(Place::of(file, source).error("the only source is `local`"));
            }
            // From where the server runs. In a checkout, it would be the MR's own.
            let path = std::path::absolute(&set.path.value);
            let path = path.map_err(|cause| Place::of(file, &set.path).error(cause))?;
            let guard =
                Guard::new(name, GuardTest::Policy(path), set.owners.clone().unwrap_or_default());
            guards.push(Guard {
                quorum: set.approve_count.or(self.approve_count).unwrap_or(guard.quorum),
                bars_author: set.prevent_self_approve.unwrap_or(false),
                is_sticky: set
                    .sticky_policy_approvals
                    .or(self.sticky_policy_approvals)
                    .unwrap_or(false),
                ..guard
            });
        }
        Ok(guards)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Switch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Switch<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("true, false, or `key: value` pairs")
            }

            fn visit_bool<E>(self, on: bool) -> Result<Switch<T>, E> {
                Ok(if on { Switch::On } else { Switch::Off })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Switch<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(Switch::With)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Switch<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Switch<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "boolean"}, generator.subschema_for::<T>()]})
    }
}
