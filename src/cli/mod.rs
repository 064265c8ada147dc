//! The command line: a thin front over the library, with one file for each subcommand.

mod audit_options;
mod choices;
mod clones;
mod console;
mod decode;
mod encode;
mod eval;
mod index;
mod inputs;
mod locate;
mod maintain;
mod overlap;
mod query;
mod remedy;
mod serve;
mod signals;
mod split;
mod study;
mod table;
mod train;
mod usage;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroU16;

use clap::{CommandFactory, Parser, Subcommand, ValueHint};

use self::console::Console;
use self::table::Format;
use self::usage::UsageError;
use crate::error::{At, ensure};
use crate::support::names;
use crate::{Device, Error, RequestError, Result};

// The exit codes.
const DONE: u8 = 0;
const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
/// More photos are affected than `overlap --fail-over` allows.
const OVER_THE_LIMIT: u8 = 3;
/// What a shell reports after Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Index image patches as 96-bit codes, search them, and turn them back into pictures.
#[derive(Parser)]
#[command(name = "patchdex", version, max_term_width = 100)]
#[command(after_help = "Example:\n  patchdex index photos/ -o photos.pdx\n  \
                        patchdex query photos.pdx cat.jpg --at 120,80 --sheet nearest.png")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print results; json is JSON Lines
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Common options")]
    format: Format,
    /// The threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "Common options")]
    threads: Option<NonZeroU16>,
    /// Where to compute
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Common options")]
    device: Device,
    /// Print no progress or remarks, only results, warnings and errors
    #[arg(long, short, global = true, help_heading = "Common options")]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    Index(index::Args),
    #[command(alias = "search")]
    Query(query::Args),
    Locate(locate::Args),
    Overlap(overlap::Args),
    Split(split::Args),
    Clones(clones::Args),
    Encode(encode::Args),
    Decode(decode::Args),
    Train(train::Args),
    Eval(eval::Args),
    Study(study::Args),
    Serve(serve::Args),
    #[command(flatten)]
    Maintain(maintain::Command),
    /// Print a script that completes patchdex's options in a shell
    #[command(after_help = "Example:\n  patchdex completions bash >> ~/.bash_completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// What every subcommand is given.
struct Context {
    format: Format,
    device: Device,
    console: Console,
}

impl Context {
    /// Fails if a GPU was asked for, and either the `work` cannot use one or there is none.
    fn check_device(&self, work: &'static str, can_use_gpu: bool) -> Result<()> {
        ensure!(can_use_gpu || self.device != Device::Cuda, UsageError::CpuOnly { work });
        self.device.gpu().map(drop)
    }
}

impl Command {
    fn can_use_gpu(&self) -> bool {
        matches!(
            self,
            Self::Index(_)
                | Self::Query(_)
                | Self::Encode(_)
                | Self::Train(_)
                | Self::Eval(_)
                | Self::Study(_)
        )
    }
}

/// Runs the command line `args`, program name first, and returns the exit code. It takes over the
/// process's standard streams, signal handlers and global thread pool.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match Cli::try_parse_from(args) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    if let Some(threads) = cli.threads {
        let _ = rayon::ThreadPoolBuilder::new().num_threads(threads.get().into()).build_global();
    }
    signals::listen();
    let context =
        Context { format: cli.format, device: cli.device, console: Console::new(cli.quiet) };
    let outcome = dispatch(cli.command, &context);
    context.console.clear();
    context.console.close();
    let (code, error) = match outcome {
        Ok(code) => return code,
        Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::BrokenPipe => return DONE,
        Err(error @ Error::Cancelled) => (signals::received().unwrap_or(INTERRUPTED), error),
        Err(error @ Error::Invalid(RequestError::RepeatedSet(_))) => (WRONG_USAGE, error),
        Err(error) => (FAILED, error),
    };
    let _ = writeln!(io::stderr(), "error: {}", names::in_terminal(&remedy::explained(&error)));
    code
}

fn dispatch(command: Command, context: &Context) -> Result<u8> {
    context.check_device("this command", command.can_use_gpu())?;
    match command {
        Command::Index(args) => args.run(context),
        Command::Query(args) => args.run(context),
        Command::Locate(args) => args.run(context),
        Command::Overlap(args) => return args.run(context),
        Command::Split(args) => args.run(context),
        Command::Clones(args) => args.run(context),
        Command::Encode(args) => args.run(context),
        Command::Decode(args) => args.run(context),
        Command::Train(args) => args.run(context),
        Command::Eval(args) => args.run(context),
        Command::Study(args) => args.run(context),
        Command::Serve(args) => args.run(context),
        Command::Maintain(command) => command.run(context),
        Command::Completions { shell } => print_completions(shell),
    }?;
    Ok(DONE)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut hinted(Cli::command()), "patchdex", &mut script);
    io::stdout().write_all(&script).at(table::stdout())
}

/// The command, with the options that take no path marked, so that shells offer no files for them.
fn hinted(command: clap::Command) -> clap::Command {
    let hint = |arg: clap::Arg| {
        let lacks_hint =
            arg.get_action().takes_values() && arg.get_value_hint() == ValueHint::Unknown;
        if lacks_hint { arg.value_hint(ValueHint::Other) } else { arg }
    };
    command.mut_args(hint).mut_subcommands(hinted)
}
