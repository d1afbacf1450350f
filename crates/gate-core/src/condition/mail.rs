//! Tests on the mailboxes of a recipient field.

use mailparse::{MailAddr, SingleInfo};
use serde_json::Value;

use super::host::{HostPattern, plain_host};
use crate::Truth;

pub(super) fn all_within(value: &Value, patterns: &[HostPattern], blocks: bool) -> Truth {
    let fields = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let Some(domains) = fields
        .iter()
        .map(|field| mail_domains(field.as_str()?))
        .collect::<Option<Vec<_>>>()
    else {
        return Truth::Unknown;
    };
    let (listed, others): (Vec<_>, Vec<_>) = domains
        .iter()
        .flatten()
        .partition(|domain| patterns.iter().any(|pattern| pattern.matches_host(domain)));
    match (blocks, listed.is_empty(), others.is_empty()) {
        (true, true, _) => Truth::False,
        (true, false, false) => Truth::Unknown,
        (_, _, all_listed) => all_listed.into(),
    }
}

/// The domain of each mailbox in a recipient field, unless a mailer might find others in it.
pub fn mail_domains(field: &str) -> Option<Vec<String>> {
    if field.contains(char::is_control) {
        return None;
    }
    let mut mailboxes = Vec::new();
    for address in mailparse::addrparse(field).ok()?.into_inner() {
        match address {
            MailAddr::Single(mailbox) => mailboxes.push(mailbox),
            MailAddr::Group(group) => mailboxes.extend(group.addrs),
        }
    }
    // Any further `@`, in a name or comment, is an address to a mailer that splits naively.
    let named_after_itself = |mailbox: &&SingleInfo| {
        mailbox
            .display_name
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case(&mailbox.addr))
    };
    let expected = mailboxes.len() + mailboxes.iter().filter(named_after_itself).count();
    if mailboxes.is_empty() || field.matches('@').count() != expected {
        return None;
    }
    mailboxes
        .iter()
        .map(|mailbox| domain_of(mailbox.addr.trim()))
        .collect()
}

/// Quoted local parts, `%` and `!` routes and encoded words can all carry a second address.
fn domain_of(address: &str) -> Option<String> {
    let (local, domain) = address.split_once('@')?;
    let plain = local
        .chars()
        .all(|c| c.is_alphanumeric() || ".+-_'#$&*/=^`{|}~".contains(c));
    plain_host(domain).filter(|_| plain && !local.is_empty())
}
