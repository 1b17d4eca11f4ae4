//! Scenarios that drive the built binary, and the world that they run in.

mod chaos;
mod scenarios;
mod world;
