//! How a root's cost is estimated.

use std::collections::BTreeMap;
use std::fmt;

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::AddressPattern;
use crate::model::Currency;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CostConfig {
    pub engine: CostEngine,
    /// Preferred to a cloud's own, where there are prices in it.
    pub currency: Option<Currency>,
    pub usage: UsageConfig,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CostEngine {
    #[default]
    Builtin,
    Infracost,
}

/// Monthly quantities, for each resource type or address pattern.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct UsageConfig(BTreeMap<String, BTreeMap<Meter, Quantity>>);

/// Something that is billed by use, which no plan can tell.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Meter {
    StorageGb,
    DataGb,
    Requests,
    GetRequests,
    PutRequests,
    CapacityUnits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Decimal")]
struct Quantity(Decimal);

impl UsageConfig {
    /// A project's entries replace the file's.
    pub(super) fn with(&self, own: Option<&Self>) -> Self {
        let own = own.into_iter().flat_map(|own| own.0.clone());
        Self(self.0.clone().into_iter().chain(own).collect())
    }

    /// An address goes before a bare type, and then the longest pattern holds.
    pub fn quantity(&self, address: &str, meter: Meter) -> Option<Decimal> {
        let given = self.0.iter().filter_map(|(pattern, all)| Some((pattern, all.get(&meter)?)));
        given
            .filter(|(pattern, _)| AddressPattern(pattern.to_string()).matches(address))
            .max_by_key(|(pattern, _)| (pattern.contains('.'), pattern.len()))
            .map(|(_, quantity)| quantity.0)
    }

    pub fn entries(&self) -> impl Iterator<Item = (AddressPattern, Meter)> {
        self.0.iter().flat_map(|(pattern, all)| {
            all.keys().map(move |meter| (AddressPattern(pattern.clone()), *meter))
        })
    }
}

impl TryFrom<Decimal> for Quantity {
    type Error = &'static str;

    fn try_from(number: Decimal) -> Result<Self, Self::Error> {
        if number < Decimal::ZERO { Err("a quantity cannot be negative") } else { Ok(Self(number)) }
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::super::yaml;
    use super::*;

    fn read(text: &str) -> Result<UsageConfig, String> {
        let usage = yaml::read("a.yaml", text.as_bytes());
        usage.map(Option::unwrap).map_err(|error| error.to_string())
    }

    #[test]
    fn the_most_specific_pattern_gives_each_quantity() {
        let usage = read(
            "aws_s3_bucket: {storage_gb: 1.5, get_requests: 7}\n\
             module.a: {storage_gb: 2}\n\
             module.a.*.logs: {storage_gb: 0}",
        );
        let usage: UsageConfig = serde_json::from_value(serde_json::json!(usage.unwrap())).unwrap();
        for (address, meter, expected) in [
            ("aws_s3_bucket.x", Meter::StorageGb, Some("1.5")),
            ("module.a.aws_s3_bucket.x", Meter::StorageGb, Some("2")),
            ("module.a.aws_s3_bucket.logs", Meter::StorageGb, Some("0")),
            ("module.a.aws_s3_bucket.logs", Meter::GetRequests, Some("7")),
            ("aws_efs_file_system.x", Meter::StorageGb, None),
        ] {
            let quantity = usage.quantity(address, meter).map(|it| it.to_string());
            assert_eq!(quantity.as_deref(), expected, "{address}");
        }
    }

    #[test]
    fn a_misspelt_name_or_a_negative_quantity_is_an_error() {
        for (text, cause) in
            [("a: {storage_bg: 1}", "did you mean `storage_gb`"), ("a: {data_gb: -1}", "negative")]
        {
            let error = read(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
