//! The command line: arguments, progress and printing. Off Linux it has no dependencies, and only says what to do.

#[cfg(target_os = "linux")]
mod catalog;
#[cfg(target_os = "linux")]
mod check;
#[cfg(target_os = "linux")]
mod cli;
#[cfg(target_os = "linux")]
mod evaluate;
#[cfg(target_os = "linux")]
mod gate;
#[cfg(target_os = "linux")]
mod interrupt;
#[cfg(target_os = "linux")]
mod output;
#[cfg(target_os = "linux")]
mod probe;
#[cfg(target_os = "linux")]
mod progress;
#[cfg(target_os = "linux")]
mod settings;
#[cfg(target_os = "linux")]
mod setup;

use std::process::ExitCode;

/// Rendering a page is mostly small allocations, on which the C library's allocator spends far longer.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// For bad usage and for our own failures, never for a verdict.
const EXIT_ERROR: u8 = 2;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    cli::main()
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    let way = match cfg!(windows) {
        true => "Run `wsl --install`, and install piprobe inside that Linux.",
        false => {
            "Start a Linux virtual machine, for example with Lima (`brew install lima && limactl start`), and install piprobe there."
        }
    };
    eprintln!(
        "error: piprobe {} runs packages only in its sandbox, which needs Linux. {way} \
         Or look the package up in a piprobe catalog that someone hosts.",
        env!("CARGO_PKG_VERSION")
    );
    ExitCode::from(EXIT_ERROR)
}
