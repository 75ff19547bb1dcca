//! Plain HTTP to a program on loopback, and its metrics.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::wait_until;

/// Without it the dashboard's API takes a request for another site's.
const DASHBOARD: &str = "x-spotwright-dashboard: 1";

/// The status and body of a GET, if there is an answer.
pub(crate) fn get(port: u16, path: &str) -> Option<(u16, String)> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    let request = format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n{DASHBOARD}\r\n\r\n");
    stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut reply)).ok()?;
    let (head, body) = reply.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}

/// The sum of a metric's series whose labels contain each of `labels`.
pub(crate) fn sum(page: &str, name: &str, labels: &[&str]) -> f64 {
    let value = |line: &str| {
        let (series, value) = line.rsplit_once(' ')?;
        let (own_name, own_labels) = series.split_once('{').unwrap_or((series, ""));
        let is_selected = own_name == name && labels.iter().all(|part| own_labels.contains(part));
        is_selected.then(|| value.parse::<f64>().ok())?
    };
    page.lines().filter_map(value).sum()
}

/// Waits until a counter has risen by `more`.
pub(crate) fn await_more(port: u16, counter: &str, labels: &str, more: f64) {
    let count = || sum(&get(port, "/metrics").expect("it replies").1, counter, &[labels]);
    let wanted = count() + more;
    wait_until(&format!("{counter}{{{labels}}} to rise"), || count() >= wanted);
}
