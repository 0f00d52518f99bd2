//! UDP, and a DNS server that resolves every name. It sees each client's hosts, even if the client ignores proxies.

use std::{net::SocketAddr, os::fd::OwnedFd, sync::Arc};

use hickory_proto::{
    op::{Message, ResponseCode},
    rr::{RData, Record, RecordType},
};
use piprobe_judge::observation::Contact;
use tokio::net::UdpSocket;

use super::Gateway;

const DNS_PORT: u16 = 53;

impl Gateway {
    pub(super) async fn serve_datagrams(self: Arc<Self>, address: SocketAddr, socket: OwnedFd) -> std::io::Result<()> {
        let socket = std::net::UdpSocket::from(socket);
        socket.set_nonblocking(true)?;
        let socket = UdpSocket::from_std(socket)?;
        let mut buffer = vec![0; 1 << 16];
        loop {
            let (length, sender) = socket.recv_from(&mut buffer).await?;
            let sent = &buffer[..length];
            match Message::from_vec(sent).ok().filter(|_| address.port() == DNS_PORT) {
                Some(question) => drop(socket.send_to(&self.resolve(question).await, sender).await),
                None => self.record(self.contact_at(address), sent.to_vec()).await,
            }
        }
    }

    async fn resolve(&self, question: Message) -> Vec<u8> {
        let mut response = Message::response(question.metadata.id, question.metadata.op_code);
        response.metadata.recursion_desired = question.metadata.recursion_desired;
        response.metadata.recursion_available = true;
        if let Some(query) = question.queries.into_iter().next() {
            let spelled = query.name().to_ascii();
            let host = spelled.trim_end_matches('.').to_lowercase();
            // A name can carry data too, cut into labels.
            self.record(Contact { host: host.clone(), ..Contact::default() }, spelled.replace('.', "").into_bytes())
                .await;
            if query.query_type() == RecordType::A {
                response.add_answer(Record::from_rdata(
                    query.name().clone(),
                    60,
                    RData::A(self.address_of(&host).into()),
                ));
            } else if query.query_type() == RecordType::PTR {
                response.metadata.response_code = ResponseCode::NXDomain;
            }
            response.add_query(query);
        }
        response.to_vec().unwrap_or_default()
    }
}
