//! Pi's input and output, read within limits.

use std::os::fd::OwnedFd;

use anyhow::Context;
use bytes::BytesMut;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
};

use super::terminal::Terminal;

/// How much of the start and of the end of standard error is kept.
const KEPT_BYTES: usize = 6 << 10;

/// What a line counts for beyond its length, so that a flood of short lines reaches the output limit as fast.
const LINE_COST_BYTES: usize = 256;

pub enum Received {
    /// A line from our observer.
    Report(BytesMut),
    /// A line of standard output.
    Output(BytesMut),
    /// A line of standard error.
    Error(BytesMut),
    /// Something that needs no handling.
    Nothing,
}

struct Lines {
    pipe: Option<pipe::Receiver>,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line break.
    searched: usize,
    read_bytes: usize,
}

impl Lines {
    fn new(descriptor: Option<OwnedFd>) -> std::io::Result<Self> {
        Ok(Self {
            pipe: descriptor.map(pipe::Receiver::from_owned_fd).transpose()?,
            buffer: BytesMut::new(),
            searched: 0,
            read_bytes: 0,
        })
    }

    fn is_finished(&self) -> bool {
        self.pipe.is_none() && self.buffer.is_empty()
    }

    /// The next line, or None after a read that completed none.
    async fn next(&mut self) -> Option<BytesMut> {
        if let Some(at) = self.buffer[self.searched..].iter().position(|byte| *byte == b'\n') {
            self.read_bytes += LINE_COST_BYTES;
            return Some(self.buffer.split_to(std::mem::take(&mut self.searched) + at + 1));
        }
        self.searched = self.buffer.len();
        let Some(pipe) = &mut self.pipe else {
            self.searched = 0;
            return Some(self.buffer.split());
        };
        self.buffer.reserve(1 << 16);
        match pipe.read_buf(&mut self.buffer).await {
            Ok(count @ 1..) => self.read_bytes += count,
            _ => self.pipe = None,
        }
        None
    }
}

pub struct Streams {
    input: Option<pipe::Sender>,
    output: Lines,
    errors: Lines,
    reports: Lines,
    pub terminal: Option<Terminal>,
    log: Log,
}

impl Streams {
    /// Takes the descriptors that the supervisor sends for a program.
    pub fn new(mut descriptors: Vec<OwnedFd>) -> anyhow::Result<Self> {
        let reports = Lines::new(descriptors.pop())?;
        let mut descriptors = descriptors.into_iter();
        let first = descriptors.next().context("the supervisor sent no descriptors")?;
        let (output, errors) = (Lines::new(descriptors.next())?, Lines::new(descriptors.next())?);
        let (input, terminal) = match output.pipe {
            Some(_) => (Some(pipe::Sender::from_owned_fd(first)?), None),
            None => (None, Some(Terminal::new(first)?)),
        };
        Ok(Self { input, output, errors, reports, terminal, log: Log::default() })
    }

    pub fn read_bytes(&self) -> usize {
        self.output.read_bytes
            + self.errors.read_bytes
            + self.terminal.as_ref().map_or(0, Terminal::read_bytes)
            + self.reports.read_bytes
    }

    /// None when every stream has ended. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<Received> {
        let terminal = self.terminal.as_mut().filter(|terminal| terminal.is_open());
        let received = tokio::select! {
            biased;
            line = self.reports.next(), if !self.reports.is_finished() => line.map(Received::Report),
            line = self.output.next(), if !self.output.is_finished() => line.map(Received::Output),
            line = self.errors.next(), if !self.errors.is_finished() => line.map(Received::Error),
            Some(()) = async { terminal?.read().await; Some(()) } => None,
            else => return None,
        };
        if let Some(Received::Error(line)) = &received {
            self.log.push(line);
        }
        Some(received.unwrap_or(Received::Nothing))
    }

    /// Sends an RPC record. A Pi that has gone or does not read is noticed elsewhere.
    pub async fn send(&mut self, record: &serde_json::Value) {
        if let Some(input) = &mut self.input {
            let line = format!("{record}\n");
            let _ = tokio::time::timeout(std::time::Duration::from_secs(1), input.write_all(line.as_bytes())).await;
        }
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// The start and the end of standard error.
    pub fn error_log(&self) -> String {
        self.log.text()
    }
}

#[derive(Default)]
struct Log {
    head: Vec<u8>,
    tail: Vec<u8>,
    cut: bool,
}

impl Log {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        if self.tail.len() > 2 * KEPT_BYTES {
            self.tail.drain(..self.tail.len() - KEPT_BYTES);
            self.cut = true;
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(
            &[&self.head[..], if self.cut { "\n[…]\n".as_bytes() } else { b"" }, &self.tail].concat(),
        )
        .into_owned()
    }
}
