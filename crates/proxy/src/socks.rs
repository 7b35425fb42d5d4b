//! SOCKS5 (RFC 1928 and 1929), as the server and as the client of an upstream proxy.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::connection::{Connection, HEAD_TIME, Reader, invalid, within};
use crate::host::Host;
use crate::network::Network;
use crate::route::{Failure, Purpose, Router};
use crate::upstream::Proxy;
use crate::{Gate, Target};

pub(crate) const VERSION: u8 = 5;
const LOGIN_VERSION: u8 = 1;
const CONNECT: u8 = 1;

const NO_LOGIN: u8 = 0;
const PASSWORD_LOGIN: u8 = 2;
const NO_ACCEPTABLE_LOGIN: u8 = 0xff;

const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

const SUCCEEDED: u8 = 0;
const NOT_ALLOWED: u8 = 2;
const HOST_UNREACHABLE: u8 = 4;
const CONNECTION_REFUSED: u8 = 5;
const COMMAND_NOT_SUPPORTED: u8 = 7;
const ADDRESS_NOT_SUPPORTED: u8 = 8;

pub(crate) async fn answer(
    client: &mut Connection,
    router: &Router<'_, impl Gate, impl Network>,
) -> io::Result<()> {
    let request = within(HEAD_TIME, async {
        accept_login(client).await?;
        read_message(&mut client.reader).await
    });
    let code = match request.await? {
        (CONNECT, Some(target)) => match router.open(&target, Purpose::Tunnel).await {
            Ok(mut link) => {
                reply(client, SUCCEEDED).await?;
                return client.splice(&mut link.connection).await;
            }
            Err(Failure::Refused(_)) => NOT_ALLOWED,
            Err(Failure::Unreachable(error))
                if error.kind() == io::ErrorKind::ConnectionRefused =>
            {
                CONNECTION_REFUSED
            }
            Err(Failure::Unreachable(_)) => HOST_UNREACHABLE,
        },
        (CONNECT, None) => ADDRESS_NOT_SUPPORTED,
        _ => COMMAND_NOT_SUPPORTED,
    };
    reply(client, code).await
}

async fn reply(client: &mut Connection, code: u8) -> io::Result<()> {
    client.writer.write_all(&[VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0]).await
}

/// Any user and password will do: some clients always send them.
async fn accept_login(client: &mut Connection) -> io::Result<()> {
    let _version = client.reader.read_u8().await?;
    let offered = read_counted(&mut client.reader).await?;
    let method = [NO_LOGIN, PASSWORD_LOGIN].into_iter().find(|method| offered.contains(method));
    client.writer.write_all(&[VERSION, method.unwrap_or(NO_ACCEPTABLE_LOGIN)]).await?;
    if method.ok_or_else(|| invalid("no login method in common"))? == PASSWORD_LOGIN {
        let _version = client.reader.read_u8().await?;
        let _user = read_counted(&mut client.reader).await?;
        let _password = read_counted(&mut client.reader).await?;
        client.writer.write_all(&[LOGIN_VERSION, SUCCEEDED]).await?;
    }
    Ok(())
}

pub(crate) async fn request_tunnel(
    server: &mut Connection,
    proxy: &Proxy,
    target: &Target,
) -> io::Result<()> {
    log_in(server, proxy).await?;
    let address = match &target.host {
        Host::Name(name) => [vec![NAME], counted(name.as_bytes())?].concat(),
        Host::Address(IpAddr::V4(ip)) => [&[IPV4][..], &ip.octets()].concat(),
        Host::Address(IpAddr::V6(ip)) => [&[IPV6][..], &ip.octets()].concat(),
    };
    server
        .writer
        .write_all(&[&[VERSION, CONNECT, 0][..], &address, &target.port.to_be_bytes()].concat())
        .await?;
    match read_message(&mut server.reader).await? {
        (SUCCEEDED, _) => Ok(()),
        (code, _) => Err(io::Error::other(format!("it answered with SOCKS error {code}"))),
    }
}

async fn log_in(server: &mut Connection, proxy: &Proxy) -> io::Result<()> {
    let greeting: &[u8] = match proxy.credentials {
        Some(_) => &[VERSION, 2, NO_LOGIN, PASSWORD_LOGIN],
        None => &[VERSION, 1, NO_LOGIN],
    };
    server.writer.write_all(greeting).await?;
    let accepted = match (read_array(&mut server.reader).await?, &proxy.credentials) {
        ([VERSION, NO_LOGIN], _) => true,
        ([VERSION, PASSWORD_LOGIN], Some(login)) => {
            let message =
                [vec![LOGIN_VERSION], counted(&login.user)?, counted(&login.password)?].concat();
            server.writer.write_all(&message).await?;
            matches!(read_array(&mut server.reader).await?, [_, SUCCEEDED])
        }
        _ => false,
    };
    if accepted { Ok(()) } else { Err(io::Error::other("it refused the login")) }
}

/// Requests and replies have one shape: a command or a result, then an address.
async fn read_message(reader: &mut Reader) -> io::Result<(u8, Option<Target>)> {
    let [VERSION, code, _, address_type] = read_array(reader).await? else {
        return Err(invalid("not SOCKS5"));
    };
    let host = match address_type {
        IPV4 => Ipv4Addr::from(read_array::<4>(reader).await?).to_string(),
        IPV6 => Ipv6Addr::from(read_array::<16>(reader).await?).to_string(),
        NAME => String::from_utf8_lossy(&read_counted(reader).await?).into_owned(),
        _ => return Ok((code, None)),
    };
    Ok((code, Target::new(&host, reader.read_u16().await?)))
}

async fn read_array<const N: usize>(reader: &mut Reader) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}

async fn read_counted(reader: &mut Reader) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; reader.read_u8().await?.into()];
    reader.read_exact(&mut bytes).await?;
    Ok(bytes)
}

fn counted(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let length =
        u8::try_from(bytes.len()).map_err(|_| invalid("a SOCKS5 field holds at most 255 bytes"))?;
    Ok([&[length], bytes].concat())
}
