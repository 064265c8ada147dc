//! The `patchdex` command.

use std::process::ExitCode;

/// Training makes and frees many large tensors, which the system's allocator hands back to the
/// kernel each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // candle's own pool spins between its calls, on the cores that the fused operations need.
    // SAFETY: no other thread exists yet.
    unsafe { std::env::set_var("CANDLE_NUM_THREADS", "1") };
    patchdex::cli::run(std::env::args_os()).into()
}
