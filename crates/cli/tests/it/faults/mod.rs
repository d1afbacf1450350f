//! Real faults at every entry point, through the real executable. `docs/boundaries.md` is their index.

mod door;
mod index;
mod matrix;
mod panics;
mod site;
mod storm;
