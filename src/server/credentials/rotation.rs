//! When credentials are made, used and dropped. It is all a function of the time, so replicas need no leader.
//!
//! A CA or a path secret overlaps with its successor:
//!
//! ```text
//! first   |------------------------ in use ------------|-- still trusted --|
//! second                           |----- trusted -----|------- in use ------- ...
//!         0                       2/3                 5/6                  1   of the first one's life
//! ```
//!
//! So every replica, and the API server, knows the new one long before it is used and the old one long after.

use std::time::{Duration, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use ring::rand::{SecureRandom, SystemRandom};
use serde::{Deserialize, Serialize};

/// Certificates are valid from this many seconds ago, for peers whose clocks are behind.
const CLOCK_SKEW: u64 = 3600;

/// Something with a life, in seconds since 1970.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Dated<T> {
    born: u64,
    expires: u64,
    #[serde(flatten)]
    item: T,
}

impl<T> Dated<T> {
    /// Whether this many sixths of its life are over.
    fn is_past(&self, sixths: u64, now: u64) -> bool {
        now.saturating_sub(self.born).saturating_mul(6) >= self.expires.saturating_sub(self.born).saturating_mul(sixths)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Authority {
    certificate: String,
    key: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Leaf {
    certificate: String,
    key: String,
    names: Vec<String>,
    /// When its CA was born, which tells the CAs apart.
    issuer: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct PathSecret {
    secret: String,
}

/// What the server is to manage.
pub(super) struct Wanted {
    /// The names of the certificate. With none, no CA or certificate is made.
    pub names: Vec<String>,
    pub path_secret: bool,
    pub lifetime: Duration,
    pub ca_lifetime: Duration,
}

/// All that the server has made, oldest first. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Keyring {
    authorities: Vec<Dated<Authority>>,
    leaf: Option<Dated<Leaf>>,
    path_secrets: Vec<Dated<PathSecret>>,
}

impl Keyring {
    /// Drops what has expired and makes what is due.
    pub fn advance(&mut self, wanted: &Wanted, now: u64) -> anyhow::Result<()> {
        if wanted.path_secret {
            renew(&mut self.path_secrets, wanted.lifetime, now, |_| new_path_secret())?;
        }
        if wanted.names.is_empty() {
            return Ok(());
        }
        renew(&mut self.authorities, wanted.ca_lifetime, now, |expires| new_authority(now, expires))?;
        let authority = in_use(&self.authorities, now).expect("renewing leaves at least one");
        let mut names = wanted.names.clone();
        // A certificate that ends with its CA gains nothing from being renewed by that CA.
        let is_fresh = |leaf: &Dated<Leaf>| !leaf.is_past(4, now) || leaf.expires == authority.expires;
        // A replica whose clock is behind keeps a certificate from the next CA.
        if let Some(leaf) = self.leaf.as_ref().filter(|leaf| leaf.item.issuer >= authority.born && is_fresh(leaf)) {
            if names.iter().all(|name| leaf.item.names.contains(name)) {
                return Ok(());
            }
            // During an upgrade, replicas may want different names. With all of them, both sides are content.
            names.extend(leaf.item.names.iter().cloned());
            names.sort();
            names.dedup();
        }
        let expires = authority.expires.min(now + wanted.lifetime.as_secs());
        self.leaf = Some(Dated { born: now, expires, item: new_leaf(authority, names, now, expires)? });
        Ok(())
    }

    /// The serving certificate and its key.
    pub fn certificate_and_key(&self) -> Option<(String, String)> {
        self.leaf.as_ref().map(|leaf| (leaf.item.certificate.clone(), leaf.item.key.clone()))
    }

    /// Every CA that clients should trust.
    pub fn ca_bundle(&self) -> String {
        self.authorities.iter().map(|authority| authority.item.certificate.as_str()).collect()
    }

    /// Every path secret that replicas should accept.
    pub fn path_secrets(&self) -> Vec<String> {
        self.path_secrets.iter().map(|dated| dated.item.secret.clone()).collect()
    }

    /// The one that the API server should send.
    pub fn path_secret(&self, now: u64) -> Option<&str> {
        in_use(&self.path_secrets, now).map(|dated| dated.item.secret.as_str())
    }
}

fn renew<T>(
    line: &mut Vec<Dated<T>>,
    lifetime: Duration,
    now: u64,
    make: impl FnOnce(u64) -> anyhow::Result<T>,
) -> anyhow::Result<()> {
    line.retain(|dated| now < dated.expires);
    if line.last().is_none_or(|newest| newest.is_past(4, now)) {
        let expires = now + lifetime.as_secs();
        line.push(Dated { born: now, expires, item: make(expires)? });
    }
    Ok(())
}

/// The oldest that is not near its end.
fn in_use<T>(line: &[Dated<T>], now: u64) -> Option<&Dated<T>> {
    line.iter().find(|dated| !dated.is_past(5, now)).or(line.last())
}

/// 192 random bits in lower-case hexadecimal, since each segment of a webhook's path must be a DNS name.
fn new_path_secret() -> anyhow::Result<PathSecret> {
    let mut bytes = [0; 24];
    SystemRandom::new().fill(&mut bytes).map_err(|_| anyhow::anyhow!("the system gives no random numbers"))?;
    Ok(PathSecret { secret: crate::server::hex(&bytes) })
}

fn params(common_name: &str, names: Vec<String>, now: u64, expires: u64) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (UNIX_EPOCH + Duration::from_secs(now.saturating_sub(CLOCK_SKEW))).into();
    params.not_after = (UNIX_EPOCH + Duration::from_secs(expires)).into();
    Ok(params)
}

fn new_authority(now: u64, expires: u64) -> anyhow::Result<Authority> {
    let mut params = params(&format!("syncgate CA {now}"), Vec::new(), now, expires)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate()?;
    Ok(Authority { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

fn new_leaf(authority: &Dated<Authority>, names: Vec<String>, now: u64, expires: u64) -> anyhow::Result<Leaf> {
    let mut params = params("syncgate", names.clone(), now, expires)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let issuer = Issuer::from_ca_cert_pem(&authority.item.certificate, KeyPair::from_pem(&authority.item.key)?)?;
    let key = KeyPair::generate()?;
    let certificate = params.signed_by(&key, &issuer)?.pem();
    Ok(Leaf { certificate, key: key.serialize_pem(), names, issuer: authority.born })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rustls::client::WebPkiServerVerifier;
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::UnixTime;

    use super::*;
    use crate::cluster::provider;
    use crate::server::credentials::{certificates, roots};

    const DAY: u64 = 24 * 3600;
    const START: u64 = 1_800_000_000;

    fn wanted(name: &str) -> Wanted {
        let days = |count| Duration::from_secs(count * DAY);
        Wanted { names: vec![name.into()], path_secret: true, lifetime: days(90), ca_lifetime: days(200) }
    }

    fn trusts(client: &Keyring, server: &Keyring, name: &'static str, now: u64) -> bool {
        let roots = Arc::new(roots(&client.ca_bundle()).unwrap());
        let verifier = WebPkiServerVerifier::builder_with_provider(roots, provider()).build().unwrap();
        let chain = certificates(&server.certificate_and_key().unwrap().0).unwrap();
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now));
        verifier.verify_server_cert(&chain[0], &[], &name.try_into().unwrap(), &[], now).is_ok()
    }

    #[test]
    fn peers_that_are_days_apart_agree_all_through_the_rotations() {
        let (wanted, mut keyring) = (wanted("a.svc"), Keyring::default());
        keyring.advance(&wanted, START).unwrap();
        let first = keyring.clone();
        for now in (START..START + 500 * DAY).step_by(5 * DAY as usize).skip(1) {
            let (stale, then) = (keyring.clone(), now - 5 * DAY);
            keyring.advance(&wanted, now).unwrap();
            assert!(trusts(&stale, &keyring, "a.svc", now) && trusts(&keyring, &stale, "a.svc", now));
            assert!(stale.path_secrets().contains(&keyring.path_secret(now).unwrap().into()));
            assert!(keyring.path_secrets().contains(&stale.path_secret(then).unwrap().into()));
            assert!(keyring.authorities.len() <= 2 && keyring.path_secrets.len() <= 2);
        }
        assert!(!keyring.ca_bundle().contains(&first.ca_bundle()));
        assert!(!keyring.path_secrets().contains(&first.path_secrets()[0]));
    }

    #[test]
    fn a_keyring_left_to_expire_is_replaced_at_once() {
        let (wanted, mut keyring) = (wanted("a.svc"), Keyring::default());
        keyring.advance(&wanted, START).unwrap();
        keyring.advance(&wanted, START + 999 * DAY).unwrap();
        assert!(trusts(&keyring, &keyring, "a.svc", START + 999 * DAY));
    }

    #[test]
    fn replicas_that_want_different_names_settle() {
        let mut keyring = Keyring::default();
        keyring.advance(&wanted("a.svc"), START).unwrap();
        keyring.advance(&wanted("b.svc"), START + 1).unwrap();
        let settled = keyring.clone();
        keyring.advance(&wanted("a.svc"), START + 2).unwrap();
        assert!(keyring == settled);
        assert!(trusts(&keyring, &keyring, "a.svc", START + 2) && trusts(&keyring, &keyring, "b.svc", START + 2));
    }
}
