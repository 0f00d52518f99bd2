//! Checking where someone wants messages sent.

use piprobe_shared::address;
use piprobe_store::entity::subscription::Channel;
use url::Url;

use crate::{
    SubscriptionOptions,
    http::{Problem, Result},
};

const MAX_URL_BYTES: usize = 2000;
/// SMTP's own limit.
const MAX_MAILBOX_BYTES: usize = 254;

#[derive(Debug, PartialEq)]
pub struct Destination {
    pub address: String,
    /// The recipient in a normal form, by which confirmation requests are rate-limited.
    pub recipient: Option<String>,
}

/// Error messages never repeat the address that was typed.
pub fn check(channel: Channel, typed: &str, offer: SubscriptionOptions) -> Result<Destination> {
    match channel {
        Channel::Email if !offer.email => {
            return Err(Problem::conflict("This catalog sends no e-mail. Use a webhook or the Atom feed."));
        }
        Channel::Email => mailbox(typed.trim()).ok_or("That is not one e-mail address, such as name@example.org."),
        Channel::Webhook | Channel::Slack | Channel::Discord => endpoint(typed.trim(), offer.private_webhooks),
    }
    .map_err(Problem::bad_request)
}

/// Takes `Ann <ann@example.org>` too, as an address book gives it.
fn mailbox(typed: &str) -> Option<Destination> {
    let email =
        Some(typed).filter(|typed| typed.len() <= 2 * MAX_MAILBOX_BYTES && !typed.contains(char::is_control))?;
    let email = email.parse::<lettre::message::Mailbox>().ok()?.email;
    let (user, domain) = (email.user(), url::Host::parse(email.domain()).ok()?);
    // Quotes, routes and bare addresses would give one mailbox endless spellings.
    if !matches!(domain, url::Host::Domain(_)) || user.contains(['"', '%', '!']) {
        return None;
    }
    let owner = user.split('+').next()?.replace('.', "").to_lowercase();
    let address = Some(format!("{user}@{domain}")).filter(|address| address.len() <= MAX_MAILBOX_BYTES)?;
    Some(Destination { address, recipient: Some(format!("{owner}@{domain}")) })
}

fn endpoint(typed: &str, allow_private: bool) -> Result<Destination, &'static str> {
    if typed.len() > MAX_URL_BYTES {
        return Err("The webhook's address is longer than 2,000 characters.");
    }
    let url = Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("A webhook's address starts with https:// or http://.")?;
    match address::is_plainly_private(&url) {
        true if allow_private => Ok(Destination { address: url.into(), recipient: None }),
        true => {
            Err("Webhooks go to public addresses only, unless the operator sets PIPROBE_ALLOW_PRIVATE_WEBHOOKS=true.")
        }
        false => Ok(Destination {
            recipient: url.host_str().map(|host| host.trim_end_matches('.').to_owned()),
            address: url.into(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_spellings_of_one_mailbox_count_as_one_recipient() {
        for typed in ["ann@a.example", "A.nn+pi@A.Example", "Ann B <ann@a.example>"] {
            assert_eq!(mailbox(typed).unwrap().recipient.unwrap(), "ann@a.example", "{typed}");
        }
        assert_eq!(mailbox("Ann B <A.nn+pi@A.Example>").unwrap().address, "A.nn+pi@a.example");
    }

    #[test]
    fn lists_headers_and_routes_are_no_mailbox() {
        for typed in [
            "",
            "ann",
            "a@a.example, b@a.example",
            "a@a.example\r\nBcc: b@a.example",
            "a@[127.0.0.1]",
            "a%b.example@c.example",
        ] {
            assert_eq!(mailbox(typed), None, "{typed}");
        }
    }

    #[test]
    fn an_endpoint_is_a_public_web_address_unless_the_operator_allows_more() {
        assert_eq!(endpoint("https://Hooks.example./a", false).unwrap().recipient.unwrap(), "hooks.example");
        for typed in ["hooks.example/a", "file:///a", "ftp://hooks.example", "http://10.0.0.1/", "http://localhost/"] {
            assert!(endpoint(typed, false).is_err(), "{typed}");
        }
        assert!(endpoint("http://localhost/", true).is_ok());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_accepted_mailbox_is_one_bare_address(typed in "[a<\" .,+\r\n]{0,5}@[a.>, é\n]{0,6}") {
            if let Some(Destination { address, .. }) = mailbox(&typed) {
                prop_assert!(address.parse::<lettre::Address>().is_ok() && !address.contains([' ', ',', '<', '\r', '\n']), "{}", address);
            }
        }
    }
}
