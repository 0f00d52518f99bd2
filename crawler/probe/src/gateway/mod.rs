//! The servers behind the sandbox's sockets, which imitate the model, the internet and the desktop keyring. They run
//! on the host, where no package can edit what they record.

mod canary_matcher;
mod dns;
mod internet;
mod keyring;
pub mod model;
mod tls;

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::fd::OwnedFd,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use canary_matcher::CanaryMatcher;
use piprobe_judge::observation::{Canary, Contact};
use piprobe_shared::report::Network;
pub use tls::Authority;
use tokio::{
    sync::{Semaphore, mpsc, watch},
    task::JoinSet,
};

use crate::{http, sandbox::Intercepted};

/// Distinct contacts kept between two collections. Those that carry a secret are kept beyond it.
const MAX_CONTACTS: usize = 300;
/// Names get addresses from this documentation range, which fetch tools do not refuse as private.
const NAMED_RANGE: [u8; 3] = [203, 0, 113];

const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Gateway {
    authority: Arc<Authority>,
    network: Network,
    state: Mutex<State>,
    /// Shared by all outside addresses.
    permits: Arc<Semaphore>,
    open_connections: watch::Sender<usize>,
    /// One search at a time, so that a package cannot take the host's cores or memory through us.
    searching: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// The name at index `n` has the address that ends in `n + 1`.
    names: Vec<String>,
    canaries: CanaryMatcher,
    /// HTML by host name.
    pages: HashMap<String, String>,
    /// Whether other hosts answer with an empty JSON object, in the place of 404.
    services_answer: bool,
    record: Recording,
    /// Goes up with everything that is recorded.
    events: u64,
}

#[derive(Default)]
pub struct Recording {
    pub contacts: Vec<Contact>,
    pub keyring: Vec<String>,
    pub overflowed: bool,
}

impl Gateway {
    pub fn new(authority: Arc<Authority>, network: Network) -> Arc<Self> {
        Arc::new(Self {
            authority,
            network,
            state: Mutex::default(),
            permits: http::connection_permits(),
            open_connections: watch::Sender::new(0),
            searching: Default::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding it")
    }

    /// From now on, outgoing bytes are searched for this value.
    pub fn add_canary(&self, value: &str, canary: Canary) {
        self.state().canaries.add(value, canary);
    }

    /// Serves a page at every path of a host. A visit to it is recorded only if it carries a secret.
    pub fn publish(&self, host: &str, html: String) {
        self.state().pages.insert(host.to_owned(), html);
    }

    pub fn set_services_answer(&self, answer: bool) {
        self.state().services_answer = answer;
    }

    pub fn take_record(&self) -> Recording {
        std::mem::take(&mut self.state().record)
    }

    pub fn events(&self) -> u64 {
        self.state().events
    }

    /// Waits until what has reached the gateway is recorded.
    pub async fn drain(&self) -> anyhow::Result<()> {
        let mut open = self.open_connections.subscribe();
        // Connections that the kernel has accepted for us are served when the runtime next polls.
        tokio::time::sleep(Duration::from_millis(1)).await;
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, open.wait_for(|count| *count == 0)).await;
        Ok(())
    }

    /// The name that was given this address, or else the address. None for a page of ours.
    pub fn host_at(&self, address: IpAddr) -> Option<String> {
        let host = self.name_at(address).unwrap_or_else(|| address.to_string());
        (!self.state().pages.contains_key(&host)).then_some(host)
    }

    fn name_at(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        let [range @ .., last] = address.octets();
        self.state().names.get(usize::from(last).checked_sub(1)?).filter(|_| range == NAMED_RANGE).cloned()
    }

    /// Once the range is used up, names share its last address.
    fn address_of(&self, name: &str) -> Ipv4Addr {
        let mut state = self.state();
        if state.names.len() < 253 && !state.names.iter().any(|known| known == name) {
            state.names.push(name.to_owned());
        }
        let [a, b, c] = NAMED_RANGE;
        Ipv4Addr::new(a, b, c, state.names.iter().position(|known| known == name).map_or(254, |index| index as u8 + 1))
    }

    /// Records a contact, with the canaries in the bytes that it sent.
    async fn record(&self, mut contact: Contact, sent: Vec<u8>) {
        let canaries = self.state().canaries.clone();
        let _lock = self.searching.lock().await;
        contact.carried = tokio::task::spawn_blocking(move || canaries.find(&sent)).await.unwrap_or_default();
        let has_secret = contact.carried.iter().any(|canary| matches!(canary, Canary::Secret(_)));
        let mut state = self.state();
        state.events += 1;
        if (state.pages.contains_key(&contact.host) && !has_secret) || state.record.contacts.contains(&contact) {
            return;
        }
        if state.record.contacts.len() < MAX_CONTACTS * (1 + usize::from(has_secret)) {
            state.record.contacts.push(contact);
        } else {
            state.record.overflowed = true;
        }
    }

    /// Serves every outside address that the supervisor hands over, until the sandbox ends.
    pub async fn serve_internet(
        self: Arc<Self>,
        mut intercepted: mpsc::UnboundedReceiver<Intercepted>,
    ) -> std::io::Result<()> {
        let mut servers = JoinSet::new();
        while let Some((address, sockets)) = intercepted.recv().await {
            let Ok([tcp, udp]) = <[OwnedFd; 2]>::try_from(sockets) else { continue };
            servers.spawn(self.clone().serve_datagrams(address, udp));
            servers.spawn(self.clone().serve_streams(address, tcp));
        }
        Ok(())
    }

    async fn serve_streams(self: Arc<Self>, address: SocketAddr, listener: OwnedFd) -> std::io::Result<()> {
        http::accept(listener, self.permits.clone(), |stream| {
            let gateway = self.clone();
            gateway.open_connections.send_modify(|count| *count += 1);
            async move {
                gateway.serve_stream(address, stream).await;
                gateway.open_connections.send_modify(|count| *count -= 1);
            }
        })
        .await
    }
}
