//! From a URL to connection settings. No message here quotes the URL, which may hold a password.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::explain;
use crate::{DEADLINE, Result, StoreError};

/// Soon enough to keep a firewall from forgetting an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(super) struct Address {
    pub config: Config,
    root: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let (base, query) = url.rsplit_once('?').unwrap_or((url, ""));
        let (mut mode, mut root, mut certificate, mut key) = (None, None, None, None);
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value = percent_encoding::percent_decode_str(value)
                .decode_utf8()
                .map_err(invalid)?;
            match name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => root = (value != "system").then(|| value.as_ref().into()),
                "sslcert" => certificate = Some(value.as_ref().into()),
                "sslkey" => key = Some(value.as_ref().into()),
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&"))
            .parse()
            .map_err(|error| invalid(explain(&error)))?;
        let wants_tls = root.is_some() || certificate.is_some() || !is_local(&config);
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            None if wants_tls => SslMode::Require,
            None => SslMode::Disable,
            Some(_) => {
                return Err(invalid(
                    "`sslmode` must be `verify-full` or `disable`: the gate never falls back to plain text",
                ));
            }
        });
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("portcullis");
        }
        config.keepalives_idle(KEEPALIVE).tcp_user_timeout(DEADLINE);
        Ok(Self {
            config,
            root,
            certificate,
            key,
        })
    }

    /// The server's certificate and name are always checked. The files are read for each
    /// connection, so that a renewed one needs no restart.
    pub fn tls(&self) -> Result<MakeRustlsConnect> {
        let mut roots = RootCertStore::empty();
        if self.config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(match &self.root {
                Some(path) => certificates(path)?,
                None => rustls_native_certs::load_native_certs().certs,
            });
        }
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds without a large C library"
        )]
        let cryptography = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(cryptography)
            .with_safe_default_protocol_versions()
            .map_err(invalid)?
            .with_root_certificates(roots);
        Ok(MakeRustlsConnect::new(
            match (&self.certificate, &self.key) {
                (Some(certificate), Some(path)) => {
                    let key = PrivateKeyDer::from_pem_file(path).map_err(unreadable(path))?;
                    builder
                        .with_client_auth_cert(certificates(certificate)?, key)
                        .map_err(invalid)?
                }
                (None, None) => builder.with_no_client_auth(),
                _ => return Err(invalid("`sslcert` and `sslkey` go together")),
            },
        ))
    }
}

fn is_local(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name.eq_ignore_ascii_case("localhost")
                || name
                    .parse()
                    .is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local)
        && config
            .get_hostaddrs()
            .iter()
            .all(|address| address.is_loopback())
}

fn certificates(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(unreadable(path))
}

fn unreadable(path: &std::path::Path) -> impl FnOnce(rustls::pki_types::pem::Error) -> StoreError {
    move |error| invalid(format!("{}: {error}", path.display()))
}

fn invalid(cause: impl ToString) -> StoreError {
    StoreError::Address(cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_without_tls_by_default() {
        let mode = |url| Address::parse(url).unwrap().config.get_ssl_mode();
        for url in [
            "postgres://db.example/gate",
            "postgres://localhost,db.example/gate",
            "postgres://localhost/gate?hostaddr=192.0.2.1",
            "postgres://localhost/gate?sslmode=verify-full",
            "postgres://localhost/gate?sslrootcert=/ca.pem",
        ] {
            assert_eq!(mode(url), SslMode::Require, "{url}");
        }
        for url in [
            "postgres://127.0.0.1/gate",
            "postgresql://[::1]:5433/gate",
            "postgres:///gate?host=/run/postgresql",
            "postgres://db.example/gate?sslmode=disable",
        ] {
            assert_eq!(mode(url), SslMode::Disable, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_named_without_its_password() {
        for (query, cause) in [("sslmode=prefer", "sslmode"), ("colour=red", "colour")] {
            let error = Address::parse(&format!("postgres://u:hunter2@db.example/gate?{query}"));
            let message = error.unwrap_err().to_string();
            assert!(
                message.contains(cause) && !message.contains("hunter2"),
                "{message}"
            );
        }
    }
}
