//! A closed-loop HTTP load generator that costs the cores as little as it can.

use std::{
    cell::Cell,
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::server::Server;

#[derive(Clone)]
pub struct Request {
    path: String,
    json: Option<String>,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        Self { path: path.into(), json: None }
    }

    pub fn post(path: &str, body: serde_json::Value) -> Self {
        Self { path: path.to_owned(), json: Some(body.to_string()) }
    }

    fn encode(&self, gzip: bool) -> String {
        let (method, body) = self.json.as_ref().map_or(("GET", ""), |body| ("POST", body));
        let coding = if gzip { "gzip" } else { "identity" };
        let headers = format!(
            "host: bench\r\naccept-encoding: {coding}\r\ncontent-type: application/json\r\ncontent-length: {}",
            body.len()
        );
        format!("{method} {} HTTP/1.1\r\n{headers}\r\n\r\n{body}", self.path)
    }
}

pub struct Load {
    pub connections: usize,
    pub gzip: bool,
    /// Without one, each request is sent once.
    pub duration: Option<Duration>,
}

pub struct Figures {
    /// Sorted.
    latencies: Vec<Duration>,
    took: Duration,
    server_cpu: Duration,
    total_bytes: usize,
    pub largest_bytes: usize,
}

impl Load {
    /// Any answer but 200 is an error.
    pub async fn run(&self, server: &Server, requests: &[Request]) -> anyhow::Result<Figures> {
        let encoded: Vec<_> = requests.iter().map(|request| request.encode(self.gzip)).collect();
        let (sent, cpu_before, started) = (Cell::new(0), server.cpu_time()?, Instant::now());
        let connection = async || {
            let mut stream = TcpStream::connect(server.address).await?;
            stream.set_nodelay(true)?;
            let (mut buffer, mut answers) = (Vec::with_capacity(1 << 20), Vec::new());
            while self.duration.map_or(sent.get() < encoded.len(), |duration| started.elapsed() < duration) {
                let (at, asked) = (sent.replace(sent.get() + 1) % encoded.len(), Instant::now());
                stream.write_all(encoded[at].as_bytes()).await?;
                let bytes = read_answer(&mut stream, &mut buffer).await.with_context(|| requests[at].path.clone())?;
                answers.push((asked.elapsed(), bytes));
            }
            anyhow::Ok(answers)
        };
        let answers = futures::future::try_join_all((0..self.connections).map(|_| connection())).await?;
        let took = started.elapsed();
        let (mut latencies, sizes): (Vec<_>, Vec<usize>) = answers.into_iter().flatten().unzip();
        latencies.sort_unstable();
        let (total_bytes, largest_bytes) = (sizes.iter().sum(), sizes.into_iter().max().unwrap_or(0));
        Ok(Figures { latencies, took, server_cpu: server.cpu_time()? - cpu_before, total_bytes, largest_bytes })
    }
}

/// Returns the length of the body.
async fn read_answer(stream: &mut TcpStream, buffer: &mut Vec<u8>) -> anyhow::Result<usize> {
    buffer.clear();
    loop {
        ensure!(stream.read_buf(buffer).await? > 0, "the server closed the connection");
        let Some(end) = buffer.windows(4).position(|four| four == b"\r\n\r\n") else { continue };
        let head = str::from_utf8(&buffer[..end])?;
        ensure!(head.starts_with("HTTP/1.1 200"), "{head}");
        let length: usize =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")).context("no length")?.parse()?;
        if buffer.len() >= end + 4 + length {
            return Ok(length);
        }
    }
}

impl Figures {
    pub fn percentile(&self, percent: usize) -> Duration {
        self.latencies[self.latencies.len() * percent / 100]
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.latencies.len();
        write!(
            f,
            "{:.0}/s, p50 {:.2?}, p99 {:.2?}, {:.0?} of CPU and {} kB each",
            count as f64 / self.took.as_secs_f64(),
            self.percentile(50),
            self.percentile(99),
            self.server_cpu / count as u32,
            self.total_bytes / count / 1000,
        )
    }
}
