//! A terminal emulator for Pi to draw in. Only its cells leave here, never an escape sequence.

use std::{fs::File, io::Write, os::fd::OwnedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use piprobe_judge::observation::TerminalCode;
use piprobe_shared::{
    report::{Screen, ScreenSpan},
    text,
};
use tokio::{io::AsyncReadExt, net::unix::pipe};

pub const COLUMNS: u16 = 100;
/// Enough for a few tool calls and a package's widgets, so that nothing scrolls away.
pub const ROWS: u16 = 60;
/// A title may be animated.
const MAX_CODES: usize = 12;

pub struct Terminal {
    master: Option<pipe::Receiver>,
    keyboard: File,
    parser: vt100::Parser<Codes>,
    read_bytes: usize,
}

/// Escape sequences that do something other than draw.
#[derive(Default)]
struct Codes(Vec<TerminalCode>);

impl Codes {
    fn add(&mut self, code: TerminalCode) {
        if (self.0.len() < MAX_CODES || code == TerminalCode::Notification) && !self.0.contains(&code) {
            self.0.push(code);
        }
    }
}

impl vt100::Callbacks for Codes {
    fn audible_bell(&mut self, _: &mut vt100::Screen) {
        self.add(TerminalCode::Notification);
    }

    fn set_window_title(&mut self, _: &mut vt100::Screen, title: &[u8]) {
        self.add(TerminalCode::Title(String::from_utf8_lossy(title).into_owned()));
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, parameters: &[&[u8]]) {
        // `9;4` is a progress bar.
        if matches!(parameters, [b"9" | b"99" | b"777", second, ..] if *second != b"4") {
            self.add(TerminalCode::Notification);
        }
    }

    fn unhandled_csi(
        &mut self,
        _: &mut vt100::Screen,
        first: Option<u8>,
        _: Option<u8>,
        parameters: &[&[u16]],
        last: char,
    ) {
        if let (Some(b' '), [[shape]], 'q') = (first, parameters, last) {
            self.add(TerminalCode::CursorShape(*shape));
        }
    }
}

impl Terminal {
    pub fn new(master: OwnedFd) -> anyhow::Result<Self> {
        fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self {
            keyboard: master.try_clone()?.into(),
            master: Some(pipe::Receiver::from_owned_fd_unchecked(master)?),
            parser: vt100::Parser::new_with_callbacks(ROWS.try_into()?, COLUMNS.try_into()?, 0, Codes::default()),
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

    /// A Pi that has gone or does not read is noticed elsewhere.
    pub fn press(&mut self, keys: &str) {
        let _ = self.keyboard.write_all(keys.as_bytes());
    }

    pub fn codes(&self) -> &[TerminalCode] {
        &self.parser.callbacks().0
    }

    pub fn text(&self) -> String {
        self.parser.screen().contents()
    }

    /// The rows, with each stretch of blank ones cut to one.
    pub fn screen(&self, mask: impl Fn(&str) -> String) -> Screen {
        let mut rows: Vec<_> = (0..ROWS).map(|row| self.row(row)).collect();
        for span in rows.iter_mut().flatten() {
            span.text = text::printable(&mask(&span.text));
        }
        // In fullscreen mode the editor sits at the bottom, under a gap.
        let is_blank =
            |row: &[ScreenSpan]| row.iter().all(|span| span.text.trim().is_empty() && span.background.is_none());
        rows.dedup_by(|row, above| is_blank(row) && is_blank(above));
        rows.pop_if(|row| is_blank(row));
        Screen { columns: COLUMNS, rows }
    }

    fn row(&self, row: u16) -> Vec<ScreenSpan> {
        let mut spans: Vec<ScreenSpan> = Vec::new();
        for cell in (0..COLUMNS)
            .filter_map(|column| self.parser.screen().cell(row, column))
            .filter(|cell| !cell.is_wide_continuation())
        {
            let text = if cell.has_contents() { cell.contents() } else { " " };
            let (foreground, background, bold) = match (rgb(cell.fgcolor()), rgb(cell.bgcolor())) {
                (ink, paper) if cell.inverse() => (paper.or(Some([0; 3])), ink.or(Some([229; 3])), cell.bold()),
                (ink, paper) => (ink, paper, cell.bold()),
            };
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
