//! Reads an offer file as it arrives. EC2's has hundreds of megabytes, so only the products that a
//! rule knows are kept, and the bare on-demand rates.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Formatter};
use std::io::Read;

use regex::Regex;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use crate::pricing::row::{GLOBAL, Row};
use crate::pricing::rule::{Match, Matcher};

/// As in `EU-BoxUsage`, `USW2-BoxUsage` and `us-west-2-KMS-Keys`.
const REGION_PREFIX: &str = r"^(EU|[A-Z]{3}\d+|[a-z]{2}(-[a-z]+)+-\d)-";

#[derive(Deserialize)]
struct Product {
    #[serde(default)]
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Attributes {
    usagetype: String,
    operation: String,
    instance_type: String,
    database_engine: String,
    cache_engine: String,
    operating_system: String,
    tenancy: String,
    pre_installed_sw: String,
    capacitystatus: String,
    location_type: String,
    region_code: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    price_dimensions: BTreeMap<String, Dimension>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dimension {
    #[serde(default)]
    unit: String,
    #[serde(default)]
    begin_range: Decimal,
    price_per_unit: BTreeMap<String, Decimal>,
}

/// A quantity, and the price in dollars from there on.
type Rate = (Decimal, Decimal);

pub struct Reader {
    matcher: Matcher,
    region: String,
    region_prefix: Regex,
    /// By SKU. `None` until that part of the file is read; either may come first.
    products: Option<HashMap<String, Match>>,
    rates: Option<Vec<(Box<str>, Rate)>>,
}

impl Reader {
    pub fn new(matcher: Matcher, region: Option<&str>) -> anyhow::Result<Self> {
        let (region, region_prefix) = (region.unwrap_or(GLOBAL).into(), Regex::new(REGION_PREFIX)?);
        Ok(Self { matcher, region, region_prefix, products: None, rates: None })
    }

    pub fn rows(mut self, file: impl Read) -> serde_json::Result<Vec<Row>> {
        let mut json = serde_json::Deserializer::from_reader(file);
        Object(File(&mut self)).deserialize(&mut json)?;
        json.end()?;
        let (Some(products), Some(rates)) = (self.products, self.rates) else {
            return Err(Error::custom("no products or no terms"));
        };
        let row = |(sku, (from, price)): (Box<str>, Rate)| {
            Some(products.get(&*sku)?.row(&self.region, "USD", from, price))
        };
        Ok(rates.into_iter().filter_map(row).collect())
    }

    fn recognise(&self, it: &Attributes) -> Option<Match> {
        // A region's file also has its Outposts, Local Zones and Wavelength Zones.
        let is_elsewhere = it.location_type.ends_with("Outposts")
            || it.location_type.ends_with("Zone")
            || (self.region != GLOBAL
                && !it.region_code.is_empty()
                && it.region_code != self.region);
        if is_elsewhere {
            return None;
        }
        let machine = [&it.operating_system, &it.tenancy, &it.pre_installed_sw, &it.capacitystatus];
        let machine = machine.map(String::as_str).join(" ");
        let engine = [&it.database_engine, &it.cache_engine].into_iter().find(|it| !it.is_empty());
        let usage = self.region_prefix.replace(&it.usagetype, "");
        let fields: [&str; 4] =
            [&usage, &it.operation, &it.instance_type, engine.unwrap_or(&machine)];
        let mut found = self.matcher.find(&fields)?;
        found.sku.make_ascii_lowercase();
        Some(found)
    }
}

impl Dimension {
    fn rate(self) -> Option<Rate> {
        let per = if self.unit.eq_ignore_ascii_case("GiBps-mo") { 1024 } else { 1 };
        Some((self.begin_range, self.price_per_unit.get("USD")? / Decimal::from(per)))
    }
}

/// Takes the members of a JSON object one at a time.
trait Members {
    fn take<'de, A: MapAccess<'de>>(&mut self, key: String, map: &mut A) -> Result<(), A::Error>;
}

struct File<'a>(&'a mut Reader);
struct Products<'a>(&'a mut Reader);
struct Terms<'a>(&'a mut Reader);
struct OnDemand<'a>(&'a mut Reader);

impl Members for File<'_> {
    fn take<'de, A: MapAccess<'de>>(&mut self, key: String, map: &mut A) -> Result<(), A::Error> {
        match key.as_str() {
            "products" => {
                self.0.products.get_or_insert_default();
                map.next_value_seed(Object(Products(self.0)))
            }
            "terms" => {
                self.0.rates.get_or_insert_default();
                map.next_value_seed(Object(Terms(self.0)))
            }
            _ => map.next_value::<IgnoredAny>().map(drop),
        }
    }
}

impl Members for Products<'_> {
    fn take<'de, A: MapAccess<'de>>(&mut self, sku: String, map: &mut A) -> Result<(), A::Error> {
        if let Some(found) = self.0.recognise(&map.next_value::<Product>()?.attributes) {
            self.0.products.get_or_insert_default().insert(sku, found);
        }
        Ok(())
    }
}

impl Members for Terms<'_> {
    fn take<'de, A: MapAccess<'de>>(&mut self, kind: String, map: &mut A) -> Result<(), A::Error> {
        match kind.as_str() {
            "OnDemand" => map.next_value_seed(Object(OnDemand(self.0))),
            _ => map.next_value::<IgnoredAny>().map(drop),
        }
    }
}

impl Members for OnDemand<'_> {
    fn take<'de, A: MapAccess<'de>>(&mut self, sku: String, map: &mut A) -> Result<(), A::Error> {
        if self.0.products.as_ref().is_some_and(|products| !products.contains_key(&sku)) {
            return map.next_value::<IgnoredAny>().map(drop);
        }
        let terms = map.next_value::<BTreeMap<String, Term>>()?.into_values();
        let rates =
            terms.flat_map(|term| term.price_dimensions.into_values()).filter_map(Dimension::rate);
        self.0.rates.get_or_insert_default().extend(rates.map(|rate| (sku.as_str().into(), rate)));
        Ok(())
    }
}

struct Object<M>(M);

impl<'de, M: Members> DeserializeSeed<'de> for Object<M> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_map(self)
    }
}

impl<'de, M: Members> Visitor<'de> for Object<M> {
    type Value = ();

    fn expecting(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key()? {
            self.0.take(key, &mut map)?;
        }
        Ok(())
    }
}
