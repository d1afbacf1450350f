//! Where a webhook goes, and its signature, which is that of the Standard Webhooks specification.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use portcullis_gate::{Desk, system_clock};
use portcullis_remote::http::{self, Agent};
use ring::hmac;
use serde::Deserialize;

use super::notice::{Kind, Notice};
use crate::upstream::SecretConfig;

const TIMEOUT: Duration = Duration::from_secs(10);
const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET: usize = 24;

/// One `[[webhook]]` of the configuration.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    url: SecretConfig,
    secret: Option<SecretConfig>,
    #[serde(default)]
    format: Format,
    events: Option<Vec<Kind>>,
    #[serde(default)]
    include_arguments: bool,
    /// A PEM file with the certificates to trust in place of the public ones.
    ca: Option<PathBuf>,
}

impl WebhookConfig {
    /// The files that hold its URL and its secret.
    pub fn secret_files(&self) -> impl Iterator<Item = &Path> {
        let values = self.secret.iter().chain([&self.url]);
        values.filter_map(SecretConfig::file)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Format {
    #[default]
    Json,
    Slack,
}

pub struct Target {
    agent: Agent,
    url: String,
    key: Option<hmac::Key>,
    format: Format,
    events: Option<Vec<Kind>>,
    include_arguments: bool,
}

impl Target {
    /// Reads the URL and the secret. No error quotes either.
    pub fn new(config: &WebhookConfig, folder: &Path) -> Result<Self, String> {
        let read = |value: &SecretConfig| value.read(folder).map_err(|fault| fault.to_string());
        let url = http::confidential_url(&read(&config.url)?);
        let key = match &config.secret {
            Some(secret) => Some(key(&read(secret)?)?),
            // Slack knows a sender by its URL alone.
            None if config.format == Format::Slack => None,
            None => return Err("it needs a `secret` to sign with".into()),
        };
        let authority = config.ca.as_ref().map(|path| folder.join(path));
        Ok(Self {
            agent: http::agent(authority.as_deref()).map_err(|error| error.to_string())?,
            url: url.map_err(|error| error.to_string())?.into(),
            key,
            format: config.format,
            events: config.events.clone(),
            include_arguments: config.include_arguments,
        })
    }

    pub fn wants(&self, kind: Kind) -> bool {
        self.events.as_ref().is_none_or(|it| it.contains(&kind))
    }

    /// One attempt.
    pub fn send(&self, notice: &Notice, desk: &Desk) -> Result<(), String> {
        let kept = self.include_arguments.then(|| desk.private(notice.seq));
        let kept = kept.transpose().map_err(|error| error.to_string())?;
        let arguments = kept.flatten().map(|private| private.arguments);
        let body = match self.format {
            Format::Json => notice.as_json(arguments).to_string(),
            Format::Slack => notice.as_slack(arguments).to_string(),
        };

        let (id, seconds) = (notice.receipt.to_string(), system_clock()() / 1000);
        let request = self.agent.post(&self.url).config();
        let mut request = request
            .timeout_global(Some(TIMEOUT))
            .build()
            .content_type("application/json")
            .header("webhook-id", &id)
            .header("webhook-timestamp", seconds);
        if let Some(key) = &self.key {
            request = request.header("webhook-signature", signature(key, &id, seconds, &body));
        }
        match request.send(body) {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(format!("status {}", response.status().as_u16())),
            Err(error) => Err(error.to_string().replace(&self.url, "its URL")),
        }
    }
}

fn key(secret: &str) -> Result<hmac::Key, String> {
    let encoded = secret.strip_prefix(SECRET_PREFIX);
    let bytes = encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
    match bytes {
        Some(bytes) if bytes.len() >= MIN_SECRET => Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes)),
        Some(_) | None => Err(format!(
            "its secret must be `{SECRET_PREFIX}` and then at least {MIN_SECRET} random bytes in base64"
        )),
    }
}

fn signature(key: &hmac::Key, id: &str, seconds: i64, body: &str) -> String {
    let tag = hmac::sign(key, format!("{id}.{seconds}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}
