//! A TCP proxy on loopback that loses connections on demand.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use url::Url;

/// Which side of a client's message a connection is lost on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The server never gets it.
    Before,
    /// The server gets it and answers, and the answer is lost.
    After,
}

/// Stands between sqlgate and the server of a URL, until dropped.
pub struct Proxy {
    url: Url,
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    sockets: Vec<TcpStream>,
    trap: Option<(Vec<u8>, Cut)>,
    /// How many more messages pass before a stall.
    stall: Option<(usize, Cut)>,
    down: bool,
    stopped: bool,
}

impl Proxy {
    /// `url` must have a port.
    pub fn start(url: &str) -> Self {
        let mut url = Url::parse(url).unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        url.set_ip_host(address.ip()).and_then(|()| url.set_port(Some(address.port()))).unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.lock().stopped) {
                let down = shared.lock().down;
                if !down && let Ok(server) = TcpStream::connect(&server) {
                    join(client, server, &shared);
                }
            }
        });
        Self { url, address, state }
    }

    /// The same URL, through this proxy.
    pub fn url(&self) -> String {
        self.url.to_string()
    }

    /// Loses every open connection.
    pub fn cut(&self) {
        self.state.lock().sockets.drain(..).for_each(|socket| close(&socket));
    }

    /// While down, it loses every connection, new ones too.
    pub fn set_down(&self, down: bool) {
        self.state.lock().down = down;
        if down {
            self.cut();
        }
    }

    /// Loses the next connection on which a client sends these bytes, such as `COMMIT`. They must be unencrypted.
    /// No bytes match whatever is sent next.
    pub fn cut_at(&self, bytes: impl AsRef<[u8]>, cut: Cut) {
        self.state.lock().trap = Some((bytes.as_ref().to_vec(), cut));
    }

    /// Lets clients send `messages` more times. The connection that sends next stays open and goes silent.
    pub fn stall_after(&self, messages: usize, cut: Cut) {
        self.state.lock().stall = Some((messages, cut));
    }

    /// Whether no stall is still to come.
    pub fn has_stalled(&self) -> bool {
        self.state.lock().stall.is_none()
    }

    /// Calls off a stall that is still to come.
    pub fn cancel_stall(&self) {
        self.state.lock().stall = None;
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.lock().stopped = true;
        self.cut();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

fn join(client: TcpStream, server: TcpStream, state: &Arc<Mutex<State>>) {
    let copy = |socket: &TcpStream| socket.set_nodelay(true).and_then(|()| socket.try_clone()).unwrap();
    state.lock().sockets.extend([copy(&client), copy(&server)]);
    // What becomes of the server's answers.
    let answers = Arc::new(Mutex::new(Fate::Passed));
    let (from, to, fate) = (copy(&server), copy(&client), answers.clone());
    thread::spawn(move || relay(from, to, |_| *fate.lock()));
    let state = state.clone();
    thread::spawn(move || {
        relay(client, server, |sent| {
            let Some((cut, fate)) = state.lock().spring(sent) else { return Fate::Passed };
            *answers.lock() = fate;
            if cut == Cut::Before { fate } else { Fate::Passed }
        });
    });
}

#[derive(Clone, Copy)]
enum Fate {
    Passed,
    Swallowed,
    Closes,
}

impl State {
    /// What a client's message sets off.
    fn spring(&mut self, sent: &[u8]) -> Option<(Cut, Fate)> {
        if let Some((_, cut)) = self.stall.take_if(|(left, _)| *left == 0) {
            return Some((cut, Fate::Swallowed));
        }
        self.stall.iter_mut().for_each(|(left, _)| *left -= 1);
        let springs =
            |(bytes, _): &mut (Vec<u8>, Cut)| bytes.is_empty() || sent.windows(bytes.len()).any(|w| w == bytes);
        self.trap.take_if(springs).map(|(_, cut)| (cut, Fate::Closes))
    }
}

/// Copies until either side ends or `fate` says so, and then closes both.
fn relay(mut from: TcpStream, mut to: TcpStream, mut fate: impl FnMut(&[u8]) -> Fate) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        match fate(&buffer[..length]) {
            Fate::Passed if to.write_all(&buffer[..length]).is_ok() => {}
            Fate::Swallowed => {}
            Fate::Passed | Fate::Closes => break,
        }
    }
    close(&from);
    close(&to);
}

fn close(socket: &TcpStream) {
    let _ = socket.shutdown(Shutdown::Both);
}
