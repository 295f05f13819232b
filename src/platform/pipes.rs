//! Opening a file that may be a named pipe, without waiting for ever.
//!
//! A plain open of a named pipe blocks until some program opens it for writing. A pipe that has a
//! writer is read until that writer closes it, as stdin is.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};

/// How long a writer that was started at the same time as we were gets to open the pipe.
const WRITER_WAIT: Timespec = Timespec {
    tv_sec: 2,
    tv_nsec: 0,
};

/// Opens a file for reading. Fails if it is a pipe that nothing writes to.
pub fn open_to_read(path: &Path) -> io::Result<BufReader<File>> {
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    let is_pipe = file.metadata()?.file_type().is_fifo();

    let mut reader = BufReader::new(file);
    if is_pipe && !has_writer(&mut reader)? {
        return Err(io::Error::other("it is a pipe that nothing writes to"));
    }

    let flags = fcntl_getfl(reader.get_ref())?;
    fcntl_setfl(reader.get_ref(), flags - OFlags::NONBLOCK)?;
    Ok(reader)
}

/// Whether the pipe has a writer, or has had one.
fn has_writer(pipe: &mut BufReader<File>) -> io::Result<bool> {
    let mut watched = [PollFd::new(pipe.get_ref(), PollFlags::IN)];
    if poll(&mut watched, Some(&WRITER_WAIT))? > 0 {
        return Ok(true);
    }

    // With a silent writer a read would block. With no writer it finds the end of the file.
    match pipe.fill_buf() {
        Ok(bytes) => Ok(!bytes.is_empty()),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(true),
        Err(error) => Err(error),
    }
}
