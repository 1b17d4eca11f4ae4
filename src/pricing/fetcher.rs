//! From needs to downloads, and from a download to each need's rows.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::http::Api;
use super::row::{GLOBAL, Row, beyond_doubt};
use super::rule::List;
use super::{aws, azure, gcp, hetzner};
use crate::config::PriceSettings;
use crate::cost::Need;
use crate::model::Currency;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Cloud {
    Aws,
    Azure,
    Gcp,
    Hetzner,
}

impl Cloud {
    pub const ALL: [Self; 4] = [Self::Aws, Self::Azure, Self::Gcp, Self::Hetzner];

    pub fn name(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::Azure => "azure",
            Self::Gcp => "gcp",
            Self::Hetzner => "hetzner",
        }
    }

    pub fn services(self) -> BTreeSet<&'static str> {
        let ruled = self.lists().iter().flat_map(|list| list.rules).map(|rule| rule.service);
        ruled.chain(self.factors()).collect()
    }

    pub(super) fn lists(self) -> &'static [List] {
        match self {
            Self::Aws => aws::OFFERS,
            Self::Azure => azure::SERVICES,
            Self::Gcp => gcp::SERVICES,
            Self::Hetzner => hetzner::PRICING,
        }
    }

    /// A service of multipliers, which comes with the first list.
    fn factors(self) -> Option<&'static str> {
        match self {
            Self::Aws | Self::Azure => None,
            Self::Gcp => Some(gcp::SUSTAINED_USE),
            Self::Hetzner => Some(hetzner::BACKUP),
        }
    }

    fn public_address(self) -> &'static str {
        match self {
            Self::Aws => "https://pricing.us-east-1.amazonaws.com",
            Self::Azure => "https://prices.azure.com",
            Self::Gcp => "https://cloudbilling.googleapis.com",
            Self::Hetzner => "https://api.hetzner.cloud",
        }
    }
}

/// One request with its further pages. Needs that have the same one are fetched together.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Download {
    pub cloud: Cloud,
    list: usize,
    /// Only where the API can be asked for one.
    region: Option<String>,
    currency: Option<Currency>,
}

/// In words for the reader of an estimate.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("{0} is not set, so prices cannot be fetched")]
    NoKey(&'static str),
    #[error("the price list could not be fetched: {0}")]
    Unfetched(String),
    #[error("the price list has nothing for {service} in {region}")]
    Empty { service: String, region: String },
}

pub struct Fetcher {
    settings: PriceSettings,
    /// Leaves only the addresses that the operator gave.
    is_offline: bool,
}

impl Fetcher {
    pub fn new(settings: &PriceSettings, is_offline: bool) -> Self {
        Self { settings: settings.clone(), is_offline }
    }

    pub fn online(settings: &PriceSettings) -> Self {
        Self::new(settings, false)
    }

    pub fn may_contact(&self, cloud: Cloud) -> bool {
        !self.is_offline || self.given_address(cloud).is_some()
    }

    /// `None` when there is nowhere to ask for `need`.
    pub fn download_for(&self, need: &Need) -> Option<Download> {
        let cloud = Cloud::ALL.into_iter().find(|cloud| cloud.name() == need.cloud)?;
        let has_service = |list: &List| list.rules.iter().any(|rule| rule.service == need.service);
        let with_factors = (cloud.factors() == Some(need.service.as_str())).then_some(0);
        let list = cloud.lists().iter().position(has_service).or(with_factors)?;
        // A region comes from a plan, and goes into an address.
        let is_code = |region: &String| {
            let is_plain = region.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
            is_plain && (1..40).contains(&region.len()) && region != GLOBAL
        };
        let region = match cloud.lists()[list].is_global {
            true => None,
            false => Some(need.region.clone().filter(is_code)?.to_lowercase()),
        };
        let converted = need.currency.clone().filter(|currency| currency.as_str() != "USD");
        let (region, currency) = match cloud {
            Cloud::Aws => (region, None),
            Cloud::Azure => (region, converted),
            Cloud::Gcp => (None, converted),
            Cloud::Hetzner => (None, None),
        };
        self.may_contact(cloud).then_some(Download { cloud, list, region, currency })
    }

    /// Why `cloud` cannot be asked, as far as the settings tell.
    pub fn obstacle(&self, cloud: Cloud) -> Option<Failure> {
        self.credential(cloud).err()
    }

    /// An outcome for each need that has a download.
    pub async fn fetch(&self, needs: &BTreeSet<Need>) -> BTreeMap<Need, Result<Vec<Row>, Failure>> {
        let mut downloads = BTreeMap::<Download, Vec<&Need>>::new();
        for need in needs {
            if let Some(download) = self.download_for(need) {
                downloads.entry(download).or_default().push(need);
            }
        }
        let mut outcomes = BTreeMap::new();
        for (download, needs) in downloads {
            let rows = match self.credential(download.cloud) {
                Ok(credential) => {
                    let rows = self.download(&download, &needs, credential).await;
                    rows.map_err(|error| Failure::Unfetched(error.to_string()))
                }
                Err(failure) => Err(failure),
            };
            for need in needs {
                let rows = rows.as_ref().map_err(Failure::clone);
                outcomes.insert(need.clone(), rows.and_then(|rows| share(rows, need)));
            }
        }
        outcomes
    }

    async fn download(
        &self,
        download: &Download,
        needs: &[&Need],
        credential: Option<(&'static str, String)>,
    ) -> Result<Vec<Row>> {
        let Download { cloud, list, region, currency } = download;
        let address = match self.given_address(*cloud) {
            Some(address) => address.clone(),
            None => cloud.public_address().parse().context("the address is not valid")?,
        };
        let (api, list) = (Api::new(address, credential)?, &cloud.lists()[*list]);
        let (region, currency) = (region.as_deref(), currency.as_ref().map(Currency::as_str));
        let date = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        let rows = match cloud {
            Cloud::Aws => aws::fetch(&api, list, region).await?,
            Cloud::Azure => azure::fetch(&api, list, region, currency, date).await?,
            Cloud::Gcp => {
                let regions =
                    needs.iter().filter_map(|need| Some(need.region.as_ref()?.to_lowercase()));
                let regions: BTreeSet<String> = regions.collect();
                gcp::fetch(&api, list, &regions, currency).await?
            }
            Cloud::Hetzner => hetzner::fetch(&api, list).await?,
        };
        let stamped = |row| Row { cloud: cloud.name().into(), date, ..row };
        Ok(beyond_doubt(rows).into_iter().map(stamped).collect())
    }

    fn given_address(&self, cloud: Cloud) -> Option<&Url> {
        match cloud {
            Cloud::Aws => self.settings.aws_price_url.as_ref(),
            Cloud::Azure => self.settings.azure_price_url.as_ref(),
            Cloud::Gcp => self.settings.gcp_price_url.as_ref(),
            Cloud::Hetzner => self.settings.hetzner_price_url.as_ref(),
        }
    }

    /// A header and its value.
    fn credential(&self, cloud: Cloud) -> Result<Option<(&'static str, String)>, Failure> {
        let required = |secret: &Option<SecretString>, flag| {
            let secret = secret.as_ref().map(|secret| secret.expose_secret().trim().to_owned());
            secret.filter(|secret| !secret.is_empty()).ok_or(Failure::NoKey(flag))
        };
        Ok(match cloud {
            Cloud::Aws | Cloud::Azure => None,
            Cloud::Gcp => {
                Some(("x-goog-api-key", required(&self.settings.gcp_price_key, "--gcp-price-key")?))
            }
            Cloud::Hetzner => {
                let token = required(&self.settings.hetzner_price_token, "--hetzner-price-token")?;
                Some(("authorization", format!("Bearer {token}")))
            }
        })
    }
}

fn share(rows: &[Row], need: &Need) -> Result<Vec<Row>, Failure> {
    let region = need.region.as_deref().unwrap_or(GLOBAL);
    let is_needed = |row: &&Row| {
        row.service == need.service
            && (row.region == GLOBAL || row.region.eq_ignore_ascii_case(region))
    };
    let rows: Vec<Row> = rows.iter().filter(is_needed).cloned().collect();
    if rows.is_empty() {
        return Err(Failure::Empty { service: need.service.clone(), region: region.into() });
    }
    Ok(rows)
}
