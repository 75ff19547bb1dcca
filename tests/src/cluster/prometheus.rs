//! A real Prometheus on loopback, scraping an exporter whose text a test sets.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::{Process, free_port, wait_until};
use crate::tool;

type Page = Box<dyn FnMut() -> String + Send>;

struct Exporter {
    page: Mutex<Page>,
    scrapes: AtomicU64,
    closed: AtomicBool,
}

/// It needs no cluster. Series get the labels `job="test"` and `instance`, unless they have their own.
pub struct Prometheus {
    process: Process,
    port: u16,
    exporter: Arc<Exporter>,
    exporter_port: u16,
    _directory: TempDir,
}

impl Prometheus {
    /// Starts one that scrapes twice a second. Its first scrape comes about five seconds later.
    pub fn start() -> Self {
        Self::scraping_every(Duration::from_millis(500))
    }

    /// Starts one with another scrape interval.
    pub fn scraping_every(interval: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let exporter_port = listener.local_addr().expect("a listener has an address").port();
        let exporter = Arc::new(Exporter {
            page: Mutex::new(Box::new(String::new)),
            scrapes: AtomicU64::new(0),
            closed: AtomicBool::new(false),
        });
        let served = Arc::clone(&exporter);
        std::thread::spawn(move || {
            let open = listener.incoming().take_while(|_| !served.closed.load(Ordering::SeqCst));
            for stream in open.flatten() {
                let _ = served.answer(stream);
            }
        });

        let directory = TempDir::new().expect("a temporary folder is made");
        let interval = format!("{}ms", interval.as_millis());
        let configuration = json!({
            "global": {"scrape_interval": interval, "scrape_timeout": interval},
            "scrape_configs": [{
                "job_name": "test",
                "honor_labels": true,
                "static_configs": [{"targets": [format!("127.0.0.1:{exporter_port}")]}],
            }],
        });
        fs::write(directory.path().join("prometheus.yml"), configuration.to_string())
            .expect("the configuration is written");
        let port = free_port();
        Self {
            process: spawn(&directory, port),
            port,
            exporter,
            exporter_port,
            _directory: directory,
        }
    }

    /// For `--prometheus-url`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Calls `page` for each scrape. Its text is in the exposition format.
    pub fn export_with(&self, page: impl FnMut() -> String + Send + 'static) {
        *self.exporter.page.lock().expect("no page has panicked") = Box::new(page);
    }

    /// Waits until what is exported now has been stored.
    pub fn wait_for_scrape(&self) {
        // A scrape is stored before the next one starts.
        let enough = self.exporter.scrapes.load(Ordering::SeqCst) + 2;
        wait_until("two scrapes", || self.exporter.scrapes.load(Ordering::SeqCst) >= enough);
    }

    /// Kills the server.
    pub fn stop(&mut self) {
        self.process.kill();
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.exporter.closed.store(true, Ordering::SeqCst);
        // Wakes the exporter's thread.
        let _ = TcpStream::connect(("127.0.0.1", self.exporter_port));
    }
}

impl Exporter {
    fn answer(&self, mut stream: TcpStream) -> std::io::Result<()> {
        for line in BufReader::new(&stream).lines() {
            if line?.is_empty() {
                break;
            }
        }
        let mut page = self.page.lock().expect("no page has panicked");
        let mut text = page();
        self.scrapes.fetch_add(1, Ordering::SeqCst);
        drop(page);
        text.push('\n');
        let head = "Content-Type: text/plain; version=0.0.4\r\nConnection: close";
        let length = text.len();
        let reply = format!("HTTP/1.1 200 OK\r\n{head}\r\nContent-Length: {length}\r\n\r\n{text}");
        stream.write_all(reply.as_bytes())
    }
}

fn spawn(directory: &TempDir, port: u16) -> Process {
    let mut command = Command::new(tool("prometheus"));
    command.env_clear().current_dir(directory);
    command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
    let mut process = Process::spawn(&mut command, &directory.path().join("prometheus.log"));
    process.wait_until_ready(|_| is_ready(port).unwrap_or(false));
    process
}

fn is_ready(port: u16) -> std::io::Result<bool> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.write_all(b"GET /-/ready HTTP/1.0\r\n\r\n")?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(reply.split(' ').nth(1) == Some("200"))
}
