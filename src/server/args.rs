//! The flags of `syncgate serve`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;

/// The flags of `syncgate serve`.
#[derive(Debug, clap::Args)]
#[group(id = "serve")]
pub struct Args {
    /// Where to serve the sync API and /validate, over TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    pub(super) listen: String,
    /// Where to serve /metrics, /healthz and /readyz, over plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    pub(super) metrics_listen: String,
    /// The kubeconfig [default: $KUBECONFIG, then ~/.kube/config, then the Pod's ServiceAccount]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, if not the current one
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
    /// The least level to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub(super) log_level: tracing::Level,
    /// After SIGTERM, how long to go on serving while unready, so that the Service stops sending requests first
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    pub(super) shutdown_delay: Duration,
    /// How long requests in progress may take after that
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = duration)]
    pub(super) shutdown_timeout: Duration,
    #[command(flatten)]
    pub(super) tls: Tls,
    #[command(flatten)]
    pub(super) state: State,
    #[command(flatten)]
    pub(super) limits: Limits,
    #[command(flatten)]
    pub(super) argocd: super::argocd::Args,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Certificates, and proof that a review is the API server's")]
pub(super) struct Tls {
    /// The serving certificate and its chain, as PEM. Every file here is reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key", required_unless_present = "managed_secret")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Take reviews at /validate/SECRET as the API server's, for each line of this file
    #[arg(long, value_name = "FILE")]
    pub webhook_secret_file: Option<PathBuf>,
    /// Take reviews as the API server's if they come with a client certificate from this CA
    #[arg(long, value_name = "FILE", requires = "client_name")]
    pub client_ca: Option<PathBuf>,
    /// The common name or DNS name that such a certificate must have; may be repeated
    #[arg(long, value_name = "NAME", requires = "client_ca")]
    pub client_name: Vec<String>,
    /// Make and renew what no file supplies (a CA and certificate, a path secret), and keep it in this Secret
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = namespaced_name)]
    pub managed_secret: Option<(String, String)>,
    /// A DNS name or IP address for the managed certificate; may be repeated
    #[arg(long, value_name = "NAME", requires = "managed_secret", conflicts_with = "tls_cert")]
    #[arg(required_unless_present = "tls_cert")]
    pub tls_name: Vec<String>,
    /// Keep the managed CA and path in this ValidatingWebhookConfiguration current
    #[arg(long, value_name = "NAME", requires = "managed_secret")]
    pub webhook_configuration: Option<String>,
    /// The lifetime of a managed certificate and path secret. Each is renewed after two thirds of it
    #[arg(long, value_name = "TIME", default_value = "2160h", value_parser = lifetime)]
    pub tls_lifetime: Duration,
    /// The lifetime of a managed CA
    #[arg(long, value_name = "TIME", default_value = "43800h", value_parser = lifetime)]
    pub ca_lifetime: Duration,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Pending syncs")]
pub(super) struct State {
    /// Share pending syncs between replicas, as ConfigMaps in this namespace [default: keep them in memory]
    #[arg(long, value_name = "NAMESPACE")]
    pub state_namespace: Option<String>,
    /// How long a sync stays pending
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = lifetime)]
    pub sync_ttl: Duration,
    /// The most syncs that may be pending. One identity may hold half of them
    #[arg(long, value_name = "N", default_value = "1000")]
    pub max_syncs: NonZeroUsize,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct Limits {
    /// The largest body of a check, in MiB
    #[arg(long, value_name = "MIB", default_value = "128", value_parser = clap::value_parser!(u16).range(1..=2048))]
    pub max_request_mib: u16,
    /// The most checks to run at once. Sync engines' reviews have four times as many places of their own
    #[arg(long, value_name = "N", default_value = "16", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub max_checks: u16,
    /// The most open connections
    #[arg(long, value_name = "N", default_value = "512")]
    pub max_connections: NonZeroUsize,
    /// How long a connection may take to authenticate, and how far a body may fall behind 256 KiB a second
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = lifetime)]
    pub read_timeout: Duration,
    /// How long one check may run
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = lifetime)]
    pub check_timeout: Duration,
}

/// A century: far beyond any use, and far from overflowing a clock.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    parsed.filter(|time| *time <= MAX_DURATION).ok_or_else(|| "expected a time such as 500ms, 30s, 10m or 24h".into())
}

fn lifetime(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| time.as_secs() > 0).ok_or_else(|| "expected at least 1s".into())
}

fn namespaced_name(text: &str) -> Result<(String, String), String> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => Ok((namespace.into(), name.into())),
        _ => Err("expected NAMESPACE/NAME".into()),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use clap::Parser;
    use clap::error::ErrorKind;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    pub fn parse(flags: &str) -> Result<Args, ErrorKind> {
        let words = std::iter::once("serve").chain(flags.split_whitespace());
        Command::try_parse_from(words).map(|command| command.args).map_err(|error| error.kind())
    }

    #[test]
    fn a_certificate_is_supplied_or_managed() {
        assert!(parse("--tls-cert c --tls-key k").is_ok());
        assert!(parse("--managed-secret a/b --tls-name b.a.svc --webhook-configuration b").is_ok());
        assert!(parse("--managed-secret a/b --tls-cert c --tls-key k --webhook-configuration b").is_ok());
        for flags in ["", "--tls-cert c", "--managed-secret a/b", "--tls-name a"] {
            assert_eq!(parse(flags).unwrap_err(), ErrorKind::MissingRequiredArgument, "{flags}");
        }
    }

    #[test]
    fn a_client_ca_alone_is_no_proof() {
        assert_eq!(parse("--tls-cert c --tls-key k --client-ca ca").unwrap_err(), ErrorKind::MissingRequiredArgument);
    }

    #[test]
    fn times_need_a_unit() {
        assert_eq!(duration("1m30s"), Ok(Duration::from_secs(90)));
        assert!(duration("30").is_err() && duration("-1s").is_err() && lifetime("10ms").is_err());
    }
}
