//! Opening output files, and writing a profile to them.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use jvmprof_options::{FileName, Format, Shape, Substitutes, Target};
use jvmprof_profile::{Profile, write_collapsed, write_text};

pub struct Output {
    /// What messages call it.
    pub name: String,
    pub format: Format,
    /// `None` for standard output.
    pub file: Option<File>,
}

pub fn expand(name: &FileName, sequence: usize) -> Result<PathBuf> {
    let time = if name.as_typed().contains("%t") {
        jiff::Zoned::now().strftime("%Y%m%d-%H%M%S").to_string()
    } else {
        String::new()
    };
    let with = Substitutes {
        pid: std::process::id(),
        time: &time,
        sequence,
        variable: &|name| std::env::var_os(name),
    };
    name.expand(&with).map_err(|problem| anyhow!(problem))
}

pub fn open(path: &Path, how: &mut OpenOptions) -> Result<File> {
    // A pipe without a reader must not hold up the JVM's start.
    let file = how.custom_flags(libc::O_NONBLOCK).open(path).map_err(|error| {
        // SAFETY: `geteuid` cannot fail.
        let user = unsafe { libc::geteuid() };
        anyhow!("cannot open {}: {error} (the JVM runs as uid {user}); choose another path", path.display())
    })?;
    // SAFETY: the descriptor is open, and the commands take numbers.
    unsafe {
        let fd = std::os::fd::AsRawFd::as_raw_fd(&file);
        libc::fcntl(fd, libc::F_SETFL, libc::fcntl(fd, libc::F_GETFL) & !libc::O_NONBLOCK);
    }
    Ok(file)
}

impl Output {
    /// What the file holds stays until there is something to replace it with.
    pub fn open(target: &Target, sequence: usize) -> Result<Self> {
        let Some(name) = &target.file else {
            return Ok(Self { name: "standard output".into(), format: target.format, file: None });
        };
        let path = expand(name, sequence)?;
        let file = open(&path, File::options().create(true).write(true).read(target.format == Format::Jfr))?;
        Ok(Self { name: path.display().to_string(), format: target.format, file: Some(file) })
    }

    /// The file, emptied if it is one that can be.
    pub fn emptied(&self) -> io::Result<Option<&File>> {
        let Some(mut file) = self.file.as_ref() else { return Ok(None) };
        if file.metadata()?.is_file() && !self.name.starts_with("/dev/") {
            file.set_len(0)?;
            file.rewind()?;
        } else {
            // Such as /dev/stdout, which may lead to a file that the application writes to as well.
            _ = file.seek(io::SeekFrom::End(0));
        }
        Ok(Some(file))
    }

    pub fn write(&self, profile: &Profile, shape: &Shape, stdout: &mut dyn Write) -> Result<()> {
        let detail = profile.detail();
        if shape.threads && !detail.threads || shape.lines && !detail.lines {
            bail!("cannot write {}: threads and lines are kept apart only if start asks for that", self.name);
        }
        let mut write = || {
            let mut file = self.emptied()?;
            let out: &mut dyn Write = if let Some(file) = &mut file { file } else { stdout };
            let mut out = BufWriter::new(out);
            match self.format {
                Format::Collapsed => write_collapsed(profile, shape, &mut out)?,
                Format::Text { traces, flat } => write_text(profile, shape, traces, flat, &mut out)?,
                Format::Jfr => {
                    return Err(io::Error::other("JFR is written while profiling runs; name it at start"));
                }
            }
            out.flush()
        };
        write().with_context(|| format!("cannot write {}", self.name))
    }
}
