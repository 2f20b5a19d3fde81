//! The rules for names, labels and keys.
