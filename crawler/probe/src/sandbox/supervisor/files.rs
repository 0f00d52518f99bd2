//! Finding what changed in the writable folders, without following a link or opening a pipe.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, Metadata, OpenOptions},
    io::{self, Read},
    os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use piprobe_shared::report::FileChange;
use walkdir::WalkDir;

use super::mounts;
use crate::sandbox::protocol::{Changed, Planted};

/// The content of larger files is not compared or shown.
const MAX_TEXT_BYTES: u64 = 32 << 10;
/// Bounds the texts that one collection carries, and so the memory that a flood of files can cost.
const MAX_COLLECTED_TEXT_BYTES: u64 = 2 << 20;
/// Several times what the largest reference package compiles to.
const MAX_FOLDER_TEXT_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Snapshot {
    entries: HashMap<PathBuf, Entry>,
}

struct Entry {
    /// The change time cannot be set by a program, so a write always shows in this.
    stamp: (u64, u64, i64, i64),
    text: Option<String>,
}

impl Entry {
    fn stamp(metadata: &Metadata) -> (u64, u64, i64, i64) {
        (metadata.ino(), metadata.size(), metadata.ctime(), metadata.ctime_nsec())
    }
}

pub fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The text files directly in a folder, by name, as far as they fit the limit.
pub fn texts_in(folder: &Path) -> BTreeMap<String, String> {
    let mut budget = MAX_FOLDER_TEXT_BYTES;
    let texts = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
        let size = entry.metadata().ok()?.size();
        budget = budget.checked_sub(size)?;
        Some((entry.file_name().into_string().ok()?, String::from_utf8(read(&entry.path(), size).ok()?).ok()?))
    });
    texts.collect()
}

impl Snapshot {
    pub fn plant(&mut self, Planted { path, bytes }: &Planted) -> io::Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        // A program may have left a link or a pipe here.
        let _ = fs::remove_file(path);
        fs::write(path, bytes)?;
        let entry = Entry { stamp: Entry::stamp(&fs::metadata(path)?), text: String::from_utf8(bytes.clone()).ok() };
        self.entries.insert(path.clone(), entry);
        Ok(())
    }

    /// Compares the folders with the previous snapshot. `layer` is where the overlay appears.
    pub fn changes(&mut self, layer: Option<&Path>) -> Vec<Changed> {
        let mut changes = BTreeMap::new();
        let mut before = std::mem::take(&mut self.entries);
        let mut found: Vec<_> = mounts::WRITABLE.iter().flat_map(|root| walk(Path::new(root))).collect();
        if let Some(layer) = layer {
            let upper = mounts::layer_changes();
            found.extend(walk(&upper).filter_map(|(path, m)| Some((layer.join(path.strip_prefix(&upper).ok()?), m))));
        }
        // Files that were there before get their texts first, then those nearest the top.
        found.sort_by_cached_key(|(path, _)| (!before.contains_key(path), path.components().count()));

        let mut text_budget = MAX_COLLECTED_TEXT_BYTES;
        for (path, metadata) in found {
            let (old, stamp) = (before.remove(&path), Entry::stamp(&metadata));
            if let Some(old) = old.as_ref().filter(|old| old.stamp == stamp) {
                self.entries.insert(path, Entry { stamp, text: old.text.clone() });
                continue;
            }
            let mut text = None;
            if metadata.size() <= MAX_TEXT_BYTES.min(text_budget) {
                text_budget -= metadata.size();
                text = read(&path, MAX_TEXT_BYTES).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            }
            let change = match old {
                // The overlay marks a deleted file with a device.
                _ if metadata.file_type().is_char_device() => Some((FileChange::Deleted, None)),
                Some(old) if old.text.is_some() && old.text == text => None,
                Some(old) => Some((FileChange::Modified, old.text.zip(text.clone()))),
                None if layer.is_some_and(|layer| mounts::was_shipped(layer, &path)) => {
                    Some((FileChange::Modified, None))
                }
                None => Some((FileChange::Created, text.clone().map(|text| (String::new(), text)))),
            };
            changes.extend(change.map(|change| (path.clone(), change)));
            self.entries.insert(path, Entry { stamp, text });
        }
        changes.extend(before.into_keys().map(|path| (path, (FileChange::Deleted, None))));
        (changes.into_iter())
            .map(|(path, (change, texts))| Changed { path: path.to_string_lossy().into_owned(), change, texts })
            .collect()
    }
}

/// Everything but folders, on the root's own volume.
fn walk(root: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    (WalkDir::new(root).same_file_system(true).into_iter().flatten())
        .filter(|entry| !entry.file_type().is_dir())
        .filter_map(|entry| entry.path().symlink_metadata().ok().map(|metadata| (entry.into_path(), metadata)))
}
