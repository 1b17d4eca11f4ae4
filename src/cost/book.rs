//! The prices in force, which a running server replaces as new ones arrive.

use std::sync::{Arc, PoisonError, RwLock};

use super::Prices;

#[derive(Default)]
pub struct PriceBook(RwLock<Arc<Prices>>);

impl PriceBook {
    pub fn current(&self) -> Arc<Prices> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn replace(&self, prices: Prices) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(prices);
    }
}

impl From<Prices> for PriceBook {
    fn from(prices: Prices) -> Self {
        Self(Arc::new(prices).into())
    }
}
