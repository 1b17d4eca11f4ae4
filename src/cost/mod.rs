//! Monthly cost estimates, in two steps: a plan gives an [`Inventory`] of what it uses, and an
//! inventory with [`Prices`] gives an [`Estimate`]. So a stored plan can be priced again later.

mod book;
mod catalog;
mod estimate;
mod infracost;
mod inventory;
mod item;
mod load;
mod needs;
mod object;
mod prices;
mod rates;
mod sheet;
#[cfg(test)]
mod tests;
mod words;

pub use book::PriceBook;
pub use estimate::{Estimate, Total, Unpriced, estimate};
pub use inventory::{Circumstances, Inventory};
pub use load::load_sheets;
pub use needs::Need;
pub use prices::Prices;
pub use words::amount;
