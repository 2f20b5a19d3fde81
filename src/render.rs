//! Reports as people and other programs read them.

mod words;

pub use words::brief;
