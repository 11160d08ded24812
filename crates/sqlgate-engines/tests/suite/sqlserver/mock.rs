//! A TDS server on loopback that records what it is sent, and answers as a test tells it to.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use sqlgate_engines::{Database, Settings};

use super::tokens;

const BATCH: u8 = 1;
const RPC: u8 = 3;
const ANSWER: u8 = 4;
const ATTENTION: u8 = 6;
const PRELOGIN: u8 = 0x12;
const PAYLOAD_BYTES: usize = 4088;

/// What the log has for an attention signal.
pub const CANCEL: &str = "(attention)";

pub enum Reply {
    /// These tokens, then the end of the answer.
    Tokens(Vec<u8>),
    /// These tokens, and then nothing until the client cancels.
    Stall(Vec<u8>),
    HangUp,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub sql: String,
    /// The declarations of a parameterized statement.
    pub declarations: String,
    /// Its values, as they were on the wire.
    pub values: Vec<u8>,
}

type Answer = dyn Fn(&str) -> Option<Reply> + Send + Sync;

pub struct Mock {
    port: u16,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// A statement for which `answer` has no reply succeeds with no result.
    pub fn start(answer: impl Fn(&str) -> Option<Reply> + Send + Sync + 'static) -> Self {
        Self::listen(Arc::new(answer), None)
    }

    pub fn with_tls(config: ServerConfig) -> Self {
        Self::listen(Arc::new(|_| None), Some(Arc::new(config)))
    }

    fn listen(answer: Arc<Answer>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (port, log) = (listener.local_addr().unwrap().port(), Arc::default());
        let shared = Arc::downgrade(&log);
        thread::spawn(move || {
            for (socket, log) in listener.incoming().flatten().map_while(|socket| Some((socket, shared.upgrade()?))) {
                let (answer, tls) = (answer.clone(), tls.clone());
                thread::spawn(move || greet(socket, tls, &*answer, &log));
            }
        });
        Self { port, log }
    }

    pub fn url(&self, host: &str, options: &str) -> String {
        format!("sqlserver://app:secret@{host}:{}/shop?{options}", self.port)
    }

    /// A handle that is connected for reads, with nothing in the log.
    pub async fn open(&self) -> Database {
        let database = Database::new(&Settings::new(self.url("127.0.0.1", "sslmode=disable"))).unwrap();
        database.server().await.unwrap();
        self.take();
        database
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.log.lock())
    }

    pub fn statements(&self) -> Vec<String> {
        self.log.lock().iter().map(|request| request.sql.clone()).collect()
    }
}

fn greet(
    mut socket: TcpStream,
    tls: Option<Arc<ServerConfig>>,
    answer: &Answer,
    log: &Mutex<Vec<Request>>,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    receive(&mut socket)?;
    let encryption = if tls.is_some() { 1 } else { 2 };
    send(&mut socket, ANSWER, &[1, 0, 6, 0, 1, 0xff, encryption], true)?;
    let Some(config) = tls else { return serve(socket, answer, log) };
    // The TLS handshake travels inside pre-login packets, and only then does TLS carry the packets.
    let mut connection = ServerConnection::new(config).unwrap();
    while connection.is_handshaking() {
        let (received, mut reply) = (receive(&mut socket)?.1, Vec::new());
        connection.read_tls(&mut received.as_slice())?;
        connection.process_new_packets().map_err(io::Error::other)?;
        while connection.wants_write() {
            connection.write_tls(&mut reply)?;
        }
        send(&mut socket, PRELOGIN, &reply, true)?;
    }
    serve(StreamOwned::new(connection, socket), answer, log)
}

fn serve(mut stream: impl Read + Write, answer: &Answer, log: &Mutex<Vec<Request>>) -> io::Result<()> {
    receive(&mut stream)?;
    send(&mut stream, ANSWER, &[tokens::login_accepted(), tokens::done(0, 0)].concat(), true)?;
    loop {
        let (kind, payload) = receive(&mut stream)?;
        let request = parse(kind, &payload);
        log.lock().push(request.clone());
        let (tokens, status) = match answer(&request.sql) {
            _ if kind == ATTENTION => (Vec::new(), 0x20),
            Some(Reply::Tokens(tokens)) => (tokens, 0),
            Some(Reply::Stall(tokens)) => {
                send(&mut stream, ANSWER, &tokens, false)?;
                continue;
            }
            Some(Reply::HangUp) => return Ok(()),
            None if request.sql.contains("ProductVersion") => (tokens::texts(&["16.0.4135.4|3|shop|sales|0|1"]), 0),
            None => (Vec::new(), 0),
        };
        send(&mut stream, ANSWER, &[tokens, tokens::done(status, 0)].concat(), true)?;
    }
}

fn parse(kind: u8, payload: &[u8]) -> Request {
    let text = |bytes: &[u8]| {
        String::from_utf16(&bytes.chunks(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]])).collect::<Vec<_>>())
            .unwrap()
    };
    let mut rest = payload.get(payload.first().copied().unwrap_or(0).into()..).unwrap();
    match kind {
        ATTENTION => Request { sql: CANCEL.into(), ..Request::default() },
        BATCH => Request { sql: text(rest), ..Request::default() },
        RPC => {
            assert_eq!(rest.split_off(..6).unwrap(), [0xff, 0xff, 10, 0, 0, 0], "only sp_executesql is expected");
            let [sql, declarations] = [(); 2].map(|()| text(&text_parameter(&mut rest)));
            Request { sql, declarations, values: rest.to_vec() }
        }
        other => panic!("a packet of type {other}"),
    }
}

fn text_parameter(rest: &mut &[u8]) -> Vec<u8> {
    let number = |rest: &mut &[u8], size: usize| {
        rest.split_off(..size).unwrap().iter().rfold(0, |number, byte| number << 8 | usize::from(*byte))
    };
    let name_status_and_type = number(rest, 1) * 2 + 2;
    *rest = &rest[name_status_and_type..];
    let is_max = (number(rest, 2), number(rest, 5)).0 == 0xffff;
    if !is_max {
        let length = number(rest, 2);
        return rest.split_off(..length).unwrap().to_vec();
    }
    number(rest, 8);
    let mut bytes = Vec::new();
    while let length @ 1.. = number(rest, 4) {
        bytes.extend(rest.split_off(..length).unwrap());
    }
    bytes
}

/// One message's type and payload.
fn receive(stream: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let (mut header, mut payload) = ([0; 8], Vec::new());
    while header[1] & 1 == 0 {
        stream.read_exact(&mut header)?;
        stream.take(u64::from(u16::from_be_bytes([header[2], header[3]])) - 8).read_to_end(&mut payload)?;
    }
    Ok((header[0], payload))
}

fn send(stream: &mut impl Write, kind: u8, payload: &[u8], ends: bool) -> io::Result<()> {
    for (index, part) in payload.chunks(PAYLOAD_BYTES).enumerate() {
        let last = ends && (index + 1) * PAYLOAD_BYTES >= payload.len();
        let length = u16::try_from(part.len() + 8).unwrap().to_be_bytes();
        stream.write_all(&[[kind, last.into()].as_slice(), &length, &[0, 0, 1, 0], part].concat())?;
    }
    stream.flush()
}
