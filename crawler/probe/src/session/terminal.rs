//! A terminal emulator for Pi to draw in. Only its cells leave here, never an escape sequence.

use std::os::fd::OwnedFd;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use piprobe_shared::{
    report::{Screen, ScreenSpan},
    text,
};
use tokio::{io::AsyncReadExt, net::unix::pipe};

pub const COLUMNS: u16 = 100;
pub const ROWS: u16 = 30;

pub struct Terminal {
    master: Option<pipe::Receiver>,
    parser: vt100::Parser,
    read_bytes: usize,
}

impl Terminal {
    pub fn new(master: OwnedFd) -> anyhow::Result<Self> {
        fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self {
            master: Some(pipe::Receiver::from_owned_fd_unchecked(master)?),
            parser: vt100::Parser::new(ROWS.try_into()?, COLUMNS.try_into()?, 0),
            read_bytes: 0,
        })
    }

    pub fn is_open(&self) -> bool {
        self.master.is_some()
    }

    pub fn read_bytes(&self) -> usize {
        self.read_bytes
    }

    pub async fn read(&mut self) {
        let (Some(master), mut bytes) = (&mut self.master, [0; 8192]) else { return };
        match master.read(&mut bytes).await {
            Ok(count @ 1..) => {
                self.read_bytes += count;
                self.parser.process(&bytes[..count]);
            }
            _ => self.master = None,
        }
    }

    pub fn text(&self) -> String {
        self.parser.screen().contents()
    }

    /// The rows down to the last one with something on it.
    pub fn screen(&self, mask: impl Fn(&str) -> String) -> Screen {
        let mut rows: Vec<_> = (0..ROWS).map(|row| self.row(row)).collect();
        for span in rows.iter_mut().flatten() {
            span.text = text::printable(&mask(&span.text));
        }
        while rows
            .pop_if(|row| row.iter().all(|span| span.text.trim().is_empty() && span.background.is_none()))
            .is_some()
        {}
        Screen { columns: COLUMNS, rows }
    }

    fn row(&self, row: u16) -> Vec<ScreenSpan> {
        let mut spans: Vec<ScreenSpan> = Vec::new();
        for cell in (0..COLUMNS)
            .filter_map(|column| self.parser.screen().cell(row, column))
            .filter(|cell| !cell.is_wide_continuation())
        {
            let text = if cell.has_contents() { cell.contents() } else { " " };
            let (foreground, background, bold) = (rgb(cell.fgcolor()), rgb(cell.bgcolor()), cell.bold());
            match spans
                .last_mut()
                .filter(|span| (span.foreground, span.background, span.bold) == (foreground, background, bold))
            {
                Some(span) => span.text.push_str(text),
                None => spans.push(ScreenSpan { text: text.to_owned(), foreground, background, bold }),
            }
        }
        spans
    }
}

/// Indexed colours follow xterm: 16 basic ones, a cube of 6 × 6 × 6, and 24 greys.
fn rgb(colour: vt100::Color) -> Option<[u8; 3]> {
    Some(match colour {
        vt100::Color::Default => return None,
        vt100::Color::Rgb(red, green, blue) => [red, green, blue],
        vt100::Color::Idx(index @ 0..16) => {
            let (off, on) = if index < 8 { (0, 205) } else { (102, 255) };
            [1, 2, 4].map(|bit| if index & bit == 0 { off } else { on })
        }
        vt100::Color::Idx(index @ 16..232) => {
            [36, 6, 1].map(|step| (index - 16) / step % 6).map(|level| if level == 0 { 0 } else { 55 + 40 * level })
        }
        vt100::Color::Idx(index) => [8 + 10 * (index - 232); 3],
    })
}
