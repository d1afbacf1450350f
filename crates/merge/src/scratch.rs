//! A throwaway repository that borrows another's objects, and none of its configuration, hooks,
//! attributes, refs or uncommitted files.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{MergeError, Result};
use crate::git::{Entry, Repository};

/// Files that git may sum up as "binary files differ", if their content is binary too. Any other
/// is shown as text, or one NUL byte in a comment would hide a script from the reviewer.
const OPAQUE_EXTENSIONS: &str = "7z a avi avif bin bmp bz2 class dat db dll docx dylib eot exe \
    flac gif gz heic icns ico jar jpeg jpg mo mov mp3 mp4 npy npz o odt ogg onnx otf parquet pdf \
    png pptx psd so sqlite tar tgz tif tiff ttf wasm wav webm webp whl woff woff2 xlsx xz zip zst";

/// What a scratch repository needs to know of the real one.
pub(crate) struct Source {
    objects: PathBuf,
    format: String,
}

pub(crate) struct Scratch {
    pub git: Repository,
    _folder: TempDir,
}

impl Source {
    /// For work on these two commits.
    pub fn of(repository: &Repository, base: &str, head: &str) -> Result<Self> {
        // A partial clone fetches files when they are first compared, which a borrower cannot do.
        let promisors = ["config", "--get-regexp", r"^remote\..*\.promisor$"];
        if repository.ask(&promisors)?.is_some() {
            let nothing = repository.feed(&["hash-object", "-t", "tree", "--stdin"], b"")?;
            for other in [&nothing, base] {
                repository.bytes(&["diff-tree", "-r", "--shortstat", other, head])?;
            }
        }
        Ok(Self {
            objects: repository.git_path("objects")?,
            format: repository.line(&["rev-parse", "--show-object-format"])?,
        })
    }

    /// An empty work tree over the same objects.
    pub fn scratch(&self) -> Result<Scratch> {
        let failed = || MergeError::io("make a temporary repository");
        let folder = tempfile::Builder::new()
            .prefix("portcullis-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(failed())?;
        let git = Repository::isolated(folder.path().canonicalize().map_err(failed())?);
        git.bytes(&["init", "-q", "--template=", "--object-format", &self.format])?;
        self.furnish(&git.folder().join(".git")).map_err(failed())?;
        Ok(Scratch {
            git,
            _folder: folder,
        })
    }

    fn furnish(&self, git_folder: &Path) -> std::io::Result<()> {
        let alternates = git_folder.join("objects/info/alternates");
        fs::write(alternates, self.objects.as_os_str().as_bytes())?;
        let shallow = self.objects.with_file_name("shallow");
        if shallow.exists() {
            fs::copy(shallow, git_folder.join("shallow"))?;
        }
        // These outrank every `.gitattributes`, so the change cannot choose how it is shown.
        let mut attributes = String::from("* diff -text -ident -filter !working-tree-encoding\n");
        for extension in OPAQUE_EXTENSIONS.split(' ') {
            attributes += &format!(
                "*.{extension} !diff\n*.{} !diff\n",
                extension.to_uppercase()
            );
        }
        fs::create_dir(git_folder.join("info"))?;
        fs::write(git_folder.join("info/attributes"), attributes)
    }

    /// A fresh checkout of a commit, with some paths replaced or, by mode `000000`, removed.
    pub fn checkout(&self, commit: &str, replaced: &[Entry]) -> Result<Scratch> {
        let scratch = self.scratch()?;
        let git = &scratch.git;
        git.bytes(&["update-ref", "--no-deref", "HEAD", commit])?;
        git.bytes(&["read-tree", commit])?;
        if !replaced.is_empty() {
            let mut lines = Vec::new();
            for entry in replaced {
                lines.extend(format!("{} {}\t", entry.mode, entry.object).bytes());
                lines.extend(entry.path.iter().chain(&[0]));
            }
            git.feed(&["update-index", "-z", "--index-info"], &lines)?;
        }
        // Without `--force`, two names that this disk takes for one are an error.
        git.bytes(&["checkout-index", "--all", "--index"])?;
        Ok(scratch)
    }
}
