//! Waiting until data is on the disk, as far as its file system can promise that.

use std::fs::File;
use std::io;
use std::path::Path;

/// Returns once what was written to `file` would outlast a loss of power.
pub fn make_durable(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // On macOS that is `F_FULLFSYNC`, which SMB shares refuse. They do take a plain `fsync`.
        #[cfg(target_vendor = "apple")]
        Err(error) if is_refusal(&error) => Ok(rustix::fs::fsync(file)?),
        outcome => outcome,
    }
}

/// The same for the names in a directory. Some network file systems have no such request.
#[cfg(unix)]
pub(super) fn make_names_durable(directory: &Path) -> io::Result<()> {
    match make_durable(&File::open(directory)?) {
        Err(error) if is_refusal(&error) => Ok(()),
        outcome => outcome,
    }
}

/// Windows cannot open a directory as a file, and journals its names.
#[cfg(not(unix))]
pub(super) fn make_names_durable(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Whether the file system does not know the request, as opposed to having failed at it.
#[cfg(unix)]
fn is_refusal(error: &io::Error) -> bool {
    use rustix::io::Errno;
    let refusals = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::INVAL, Errno::NOTTY];
    Errno::from_io_error(error).is_some_and(|errno| refusals.contains(&errno))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_cannot_be_synced_is_no_error_but_a_file_is() {
        assert!(File::open("/proc/self").unwrap().sync_all().is_err());
        make_names_durable(Path::new("/proc/self")).unwrap();
        assert!(make_durable(&File::open("/proc/self/stat").unwrap()).is_err());
    }
}
