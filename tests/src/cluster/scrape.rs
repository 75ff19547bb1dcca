//! Plain HTTP to a program on loopback.

use std::io::{Read, Write};
use std::net::TcpStream;

/// Without it the dashboard's API takes a request for another site's.
const DASHBOARD: &str = "x-spotwright-dashboard: 1";

/// The status and body of a GET.
pub fn get(port: u16, path: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).expect("it listens");
    let mut reply = String::new();
    stream
        .write_all(
            format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n{DASHBOARD}\r\n\r\n").as_bytes(),
        )
        .and_then(|()| stream.read_to_string(&mut reply))
        .expect("it replies");
    let (head, body) = reply.split_once("\r\n\r\n").expect("a reply has a head");
    let status = head.split(' ').nth(1).and_then(|code| code.parse().ok());
    (status.expect("a reply has a status"), body.to_owned())
}

/// The sum of a metric's series whose labels contain `labels`.
pub fn metric(port: u16, name: &str, labels: &str) -> f64 {
    let value = |line: &str| {
        let (series, value) = line.rsplit_once(' ')?;
        let (series_name, series_labels) = series.split_once('{').unwrap_or((series, ""));
        (series_name == name && series_labels.contains(labels))
            .then(|| value.parse::<f64>().ok())?
    };
    get(port, "/metrics").1.lines().filter_map(value).sum()
}
