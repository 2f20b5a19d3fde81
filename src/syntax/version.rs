//! Kubernetes release numbers.

use std::{fmt, str::FromStr};

/// A Kubernetes minor release: `Version(34)` is 1.34.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(pub u16);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

impl FromStr for Version {
    type Err = String;

    /// Reads `1.34`, `v1.34.3` and `v1.34.3-eks-1234`.
    fn from_str(text: &str) -> Result<Self, String> {
        let minor = text.trim_start_matches('v').strip_prefix("1.").and_then(|rest| rest.split(['.', '+', '-']).next());
        minor
            .and_then(|minor| minor.parse().ok())
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a Kubernetes version such as 1.34"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_forms_that_clusters_report() {
        for text in ["1.34", "v1.34.3", "v1.34.3-eks-1234", "1.34+"] {
            assert_eq!(text.parse(), Ok(Version(34)));
        }
        assert!("34".parse::<Version>().is_err());
    }
}
