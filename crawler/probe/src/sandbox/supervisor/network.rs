//! Routing every IPv4 address to the sandbox's loopback device.

use std::{fs::File, io::Read, io::Write};

use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};

/// Does `ip route add local 0.0.0.0/0 dev lo`, after which the supervisor can listen on any IPv4 address.
pub fn route_all_to_loopback() -> anyhow::Result<()> {
    const LOOPBACK_INDEX: u32 = 1;
    const LENGTH: u32 = 36;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE) as u16;
    let message = [
        // struct nlmsghdr: length, type, flags, sequence and sender.
        &LENGTH.to_ne_bytes()[..],
        &libc::RTM_NEWROUTE.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        // struct rtmsg: family, two prefix lengths, type of service, table, origin, scope, type and flags.
        &[libc::AF_INET as u8, 0, 0, 0, libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL],
        &[0; 4],
        // struct rtattr: length and type, then the device.
        &8u16.to_ne_bytes(),
        &libc::RTA_OIF.to_ne_bytes(),
        &LOOPBACK_INDEX.to_ne_bytes(),
    ]
    .concat();
    let route = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::NetlinkRoute)?;
    let mut route = File::from(route);
    route.write_all(&message)?;
    // The answer is a header and a negated error number.
    let mut answer = [0; 20];
    route.read_exact(&mut answer)?;
    match i32::from_ne_bytes(answer[16..].try_into()?) {
        0 => Ok(()),
        error => Err(std::io::Error::from_raw_os_error(-error).into()),
    }
}
