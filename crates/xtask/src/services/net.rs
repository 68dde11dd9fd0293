//! Loopback ports.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result};

pub const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;

const REPLY_PATIENCE: Duration = Duration::from_secs(1);

pub fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let mut ports = [0; N];
    // Each is held until all are chosen, so that they differ.
    let mut held = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind((HOST, 0)).context("cannot find a free port")?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(ports)
}

/// Sends `request` on a new connection and returns the first `N` bytes of the reply.
pub fn exchange<const N: usize>(port: u16, request: &[u8]) -> io::Result<[u8; N]> {
    let mut stream = TcpStream::connect((HOST, port))?;
    stream.set_read_timeout(Some(REPLY_PATIENCE))?;
    stream.write_all(request)?;
    let mut reply = [0; N];
    stream.read_exact(&mut reply)?;
    Ok(reply)
}
