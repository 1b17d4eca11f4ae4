//! Keeps the prices that plans need. A turn only says what it needs and uses what is stored; a loop
//! for each cloud fetches, and has the subjects that were waiting take another turn.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{error, info, warn};

use super::{App, blocking};
use crate::config::{CostEngine, Settings};
use crate::cost::{Need, Prices};
use crate::gate::{Ledger, Pricing};
use crate::model::SubjectId;
use crate::pricing::{self, Cloud, Fetcher};
use crate::store::{Job, PriceEdition, PriceList, Tx};

const DAY: Duration = Duration::from_hours(24);
const REFRESH: Duration = Duration::from_hours(7 * 24);
const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);
const LONGEST_FETCH: Duration = Duration::from_hours(1);
const FIRST_RETRY: Duration = Duration::from_mins(1);
/// For lists that come due by themselves, or that another server adds.
const POLL: Duration = Duration::from_secs(30);

pub struct PriceSources {
    fetcher: Fetcher,
    sheets: Prices,
    /// What the reporter's prices were made from.
    edition: watch::Sender<PriceEdition>,
}

impl PriceSources {
    pub fn new(settings: &Settings, sheets: Prices) -> Self {
        let fetcher = Fetcher::new(&settings.prices, settings.offline);
        Self { fetcher, sheets, edition: watch::Sender::default() }
    }

    pub(super) fn clouds(&self) -> impl Iterator<Item = Cloud> {
        Cloud::ALL.into_iter().filter(|cloud| self.fetcher.may_contact(*cloud))
    }

    fn needs(&self, ledger: &Ledger) -> BTreeSet<Need> {
        let mut needs = BTreeSet::new();
        for entry in ledger.entries.values().filter(|_| ledger.is_open()) {
            let config = &entry.root.config.cost;
            if let (Some(plan), CostEngine::Builtin) = (entry.plan(), config.engine) {
                needs.extend(self.sheets.unanswered(&plan.result.inventory, config));
            }
        }
        needs.retain(|need| self.fetcher.download_for(need).is_some());
        needs
    }

    fn excuse(&self, list: &PriceList) -> Option<String> {
        let download = self.fetcher.download_for(&list.need).filter(|_| list.rows.is_empty())?;
        let obstacle = self.fetcher.obstacle(download.cloud).map(|failure| failure.to_string());
        obstacle
            .or_else(|| list.failure.clone())
            .or_else(|| Some("prices are being fetched".into()))
    }
}

impl App {
    /// At start-up. The settings may have been mended, so what failed is tried again.
    pub async fn restore_prices(&self) -> Result<()> {
        let mut tx = self.store.begin().await?;
        tx.retry_price_fetches().await?;
        self.load_prices(&mut tx).await?;
        tx.commit().await
    }

    /// Before a ledger is judged, so that its first comment already says what is being fetched.
    pub(super) async fn ask_for_prices(
        &self,
        tx: &mut Tx,
        subject: SubjectId,
        ledger: &Ledger,
    ) -> Result<()> {
        if self.prices.clouds().next().is_none() {
            return Ok(());
        }
        tx.need_prices(subject, &self.prices.needs(ledger)).await?;
        self.load_prices(tx).await
    }

    /// Whether a fetch is on its way, after which the subject is judged again.
    pub(super) async fn pricing(&self, tx: &mut Tx, subject: SubjectId) -> Result<Pricing> {
        let fetcher = &self.prices.fetcher;
        let awaited = tx.awaited_prices(subject).await?;
        let mut clouds = awaited.iter().filter_map(|need| Some(fetcher.download_for(need)?.cloud));
        let is_coming = clouds.any(|it| fetcher.may_contact(it) && fetcher.obstacle(it).is_none());
        Ok(if is_coming { Pricing::Awaited } else { Pricing::Settled })
    }

    /// Under a transaction, so that no turn sees the prices change halfway.
    async fn load_prices(&self, tx: &mut Tx) -> Result<()> {
        let edition = tx.price_edition().await?;
        if *self.prices.edition.borrow() == edition {
            return Ok(());
        }
        let (mut prices, mut rows) = (self.prices.sheets.clone(), Vec::new());
        for list in tx.price_lists().await? {
            prices.excuses.extend(self.prices.excuse(&list).map(|excuse| (list.need, excuse)));
            rows.extend(list.rows);
        }
        self.reporter.prices.replace(blocking(move || Ok(pricing::beneath(prices, rows))).await?);
        self.prices.edition.send_replace(edition);
        Ok(())
    }
}

pub(super) async fn keep_fetching(app: Arc<App>, cloud: Cloud) {
    let mut editions = app.prices.edition.subscribe();
    loop {
        editions.mark_unchanged();
        match fetch_next(&app, cloud).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => error!("cannot keep the prices of {}: {error:#}", cloud.name()),
        }
        drop(timeout(POLL, editions.changed()).await);
    }
}

/// Returns whether anything was due.
async fn fetch_next(app: &App, cloud: Cloud) -> Result<bool> {
    let Some((needs, tries)) = claim(app, cloud).await? else { return Ok(false) };
    let outcomes = app.prices.fetcher.fetch(&needs).await;

    let mut tx = app.store.begin().await?;
    for (need, outcome) in outcomes {
        let (cloud, service, region) = (cloud.name(), &need.service, need.region.as_deref());
        match outcome {
            Ok(rows) => {
                info!(cloud, service, region, "fetched {} prices", rows.len());
                tx.save_prices(&need, &rows, REFRESH).await?;
            }
            Err(failure) => {
                warn!(cloud, service, region, "{failure}; any earlier prices are kept");
                tx.fail_price_fetch(&need, &failure.to_string(), backoff(tries)).await?;
            }
        }
        for reader in tx.price_readers(&need).await? {
            let is_served = app.serves(&tx.subject(reader).await?.repo);
            if is_served && !tx.is_queued(reader, &Job::Reprice).await? {
                tx.enqueue(reader, &Job::Reprice).await?;
            }
        }
    }
    app.load_prices(&mut tx).await?;
    tx.commit().await?;
    Ok(true)
}

/// Every list of the download that is longest due, and how often that has been tried in vain.
async fn claim(app: &App, cloud: Cloud) -> Result<Option<(BTreeSet<Need>, i64)>> {
    let fetcher = &app.prices.fetcher;
    if fetcher.obstacle(cloud).is_some() {
        return Ok(None);
    }
    let mut tx = app.store.begin().await?;
    let has_dropped = tx.drop_unused_prices(KEPT_UNUSED).await?;
    let schedule = tx.price_schedule().await?;
    let mut due = schedule.iter().filter(|list| list.is_due && list.need.cloud == cloud.name());
    let Some((download, tries)) =
        due.find_map(|list| Some((fetcher.download_for(&list.need)?, list.tries)))
    else {
        return if has_dropped { tx.commit().await.map(|()| None) } else { Ok(None) };
    };
    let mut needs = BTreeSet::from_iter(schedule.into_iter().map(|list| list.need));
    needs.retain(|need| fetcher.download_for(need).as_ref() == Some(&download));
    for need in &needs {
        tx.begin_price_fetch(need, LONGEST_FETCH).await?;
    }
    tx.commit().await?;
    Ok(Some((needs, tries)))
}

/// Steep, because one try can cost hundreds of megabytes.
fn backoff(tries: i64) -> Duration {
    (FIRST_RETRY * 4_u32.pow(u32::try_from(tries.clamp(0, 8)).unwrap_or(0))).min(DAY)
}
