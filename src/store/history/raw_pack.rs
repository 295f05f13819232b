//! Raw packs: the git packs in which commits are first written.
//!
//! A raw pack is two files for any number of objects, with no compression and no fsync. The next
//! repack replaces it. Git reads a raw pack like any other pack, but the reader here understands
//! only uncompressed objects with no deltas. `man gitformat-pack` has the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha1::{Digest, Sha1};

use super::objects::{HASH_LENGTH, Kind, Object, ObjectId};
use crate::files::{self, Survive};

const FILE_PREFIX: &str = "raw-";
const READ_ONLY: u32 = 0o444;

/// The signature and version with which a pack starts.
const PACK_HEADER: &[u8] = b"PACK\0\0\0\x02";
/// The signature and version with which a pack's index starts.
const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];

/// In an object's header, the bit which says that another byte of the size follows.
const MORE_BYTES: u8 = 0x80;

/// Where the last entry of an index's fan-out table starts. That entry counts all objects.
const LAST_FAN_OUT_OFFSET: usize = 255 * size_of::<u32>();

/// What a pack's index records about one object.
struct IndexEntry {
    crc: u32,
    offset: u32,
}

pub fn is_raw(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(FILE_PREFIX.as_bytes()))
}

fn pack_path(folder: &Path, id: ObjectId) -> PathBuf {
    folder.join(format!("{FILE_PREFIX}{id}.pack"))
}

/// Writes a pack and its index. The objects must all differ. The pack is named after the first
/// object, so that [`read_first_objects`] can find the pack.
pub fn write(folder: &Path, objects: &[&Object]) -> Result<()> {
    let Some(first) = objects.first() else {
        return Ok(());
    };

    let mut pack = PACK_HEADER.to_vec();
    pack.extend(u32::try_from(objects.len())?.to_be_bytes());
    let mut entries = BTreeMap::new();
    for object in objects {
        let start = pack.len();
        append_object(&mut pack, object);
        let entry = IndexEntry {
            crc: crc32fast::hash(&pack[start..]),
            // An offset has 31 bits: to git, the top bit means an entry in another table.
            offset: i32::try_from(start)?.cast_unsigned(),
        };
        entries.insert(object.id, entry);
    }
    let pack_checksum = append_checksum(&mut pack);
    let index = build_index(&entries, pack_checksum);

    // Git sees a pack only through its index, so the pack needs no temporary name.
    let mut path = pack_path(folder, first.id);
    let was_name_free = files::write_new(&path, &pack, READ_ONLY)?;
    if !was_name_free {
        // The same commit was made before, perhaps along with other objects, which must stay.
        path = pack_path(folder, pack_checksum);
        files::write_with_mode(&path, &pack, Survive::Kill, READ_ONLY)?;
    }
    files::write_with_mode(
        &path.with_extension("idx"),
        &index,
        Survive::Kill,
        READ_ONLY,
    )
}

fn build_index(entries: &BTreeMap<ObjectId, IndexEntry>, pack_checksum: ObjectId) -> Vec<u8> {
    let ids: Vec<&ObjectId> = entries.keys().collect();
    let mut index = INDEX_HEADER.to_vec();

    // The fan-out table counts, for each byte, the ids that start with that byte or a lower one.
    for first_byte in 0..=u8::MAX {
        let count = ids.partition_point(|id| id.0[0] <= first_byte) as u32;
        index.extend(count.to_be_bytes());
    }

    for id in ids {
        index.extend(id.0);
    }
    for entry in entries.values() {
        index.extend(entry.crc.to_be_bytes());
    }
    for entry in entries.values() {
        index.extend(entry.offset.to_be_bytes());
    }

    index.extend(pack_checksum.0);
    append_checksum(&mut index);
    index
}

/// Reads up to `limit` objects from the start of the pack that is named after `id`, and stops at
/// the first that cannot be read. Each object is hashed again, so damage cannot pass for real data.
pub fn read_first_objects(folder: &Path, id: ObjectId, limit: usize) -> Vec<Object> {
    let Ok(file) = File::open(pack_path(folder, id)) else {
        return Vec::new();
    };
    let mut pack = BufReader::new(file);
    let count = read_object_count(&mut pack).unwrap_or(0);

    let mut objects = Vec::new();
    while objects.len() < limit.min(count)
        && let Some(object) = read_object(&mut pack)
    {
        objects.push(object);
    }
    objects
}

/// Whether a pack and its index both exist, are undamaged, and belong together.
pub fn is_whole(index_path: &Path) -> Result<bool> {
    let pack = files::read(&index_path.with_extension("pack"))?.unwrap_or_default();
    let index = files::read(index_path)?.unwrap_or_default();

    let Some(pack_content) = strip_checksum(&pack) else {
        return Ok(false);
    };
    let Some(index_content) = strip_checksum(&index) else {
        return Ok(false);
    };
    let pack_checksum = &pack[pack_content.len()..];
    Ok(index_content.ends_with(pack_checksum))
}

/// Reads the ids in the index of any pack, raw or not.
pub fn read_ids(index_path: &Path) -> Result<Vec<ObjectId>> {
    let index = files::read(index_path)?.unwrap_or_default();
    parse_ids(&index).with_context(|| format!("{} is damaged", index_path.display()))
}

fn parse_ids(index: &[u8]) -> Option<Vec<ObjectId>> {
    let fan_out = index.strip_prefix(INDEX_HEADER)?;
    let (count, after_fan_out) = fan_out.get(LAST_FAN_OUT_OFFSET..)?.split_first_chunk()?;
    let count = u32::from_be_bytes(*count) as usize;

    let (hashes, _) = after_fan_out.as_chunks::<HASH_LENGTH>();
    Some(hashes.get(..count)?.iter().copied().map(ObjectId).collect())
}

/// Ends a file with the hash of its content, and returns that hash.
fn append_checksum(file: &mut Vec<u8>) -> ObjectId {
    let checksum = ObjectId(Sha1::digest(&file).into());
    file.extend(checksum.0);
    checksum
}

/// Returns a file's content without the checksum, or `None` if the checksum is wrong.
fn strip_checksum(file: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = file.split_last_chunk::<HASH_LENGTH>()?;
    if Sha1::digest(content)[..] != checksum[..] {
        return None;
    }
    Some(content)
}

fn append_object(pack: &mut Vec<u8>, object: &Object) {
    append_object_header(pack, object.kind, object.content.len());
    append_zlib_stream(pack, &object.content);
}

/// The first byte has the kind and the lowest four bits of the size. Each further byte has seven
/// more bits of the size.
fn append_object_header(pack: &mut Vec<u8>, kind: Kind, size: usize) {
    let mut byte = ((kind as u8) << 4) | (size & 0xf) as u8;
    let mut remaining_bits = size >> 4;
    while remaining_bits > 0 {
        pack.push(byte | MORE_BYTES);
        byte = (remaining_bits & 0x7f) as u8;
        remaining_bits >>= 7;
    }
    pack.push(byte);
}

/// Appends the content as a zlib stream of uncompressed blocks (RFC 1950 and 1951).
fn append_zlib_stream(pack: &mut Vec<u8>, content: &[u8]) {
    pack.extend(ZLIB_HEADER);

    let mut remaining = content;
    loop {
        let length = u16::try_from(remaining.len()).unwrap_or(u16::MAX);
        let (block, rest) = remaining.split_at(length.into());
        let is_last = rest.is_empty();

        pack.push(is_last.into());
        pack.extend(length.to_le_bytes());
        pack.extend((!length).to_le_bytes());
        pack.extend(block);

        if is_last {
            break;
        }
        remaining = rest;
    }

    pack.extend(adler2::adler32_slice(content).to_be_bytes());
}

fn read_object_count(pack: &mut impl Read) -> Option<usize> {
    let _header: [u8; PACK_HEADER.len()] = read_array(pack)?;
    let count = u32::from_be_bytes(read_array(pack)?);
    Some(count as usize)
}

fn read_object(pack: &mut impl Read) -> Option<Object> {
    let kind = read_object_header(pack)?;
    let content = read_zlib_stream(pack)?;
    Some(Object::new(kind, content))
}

/// Returns the object's kind. The size is skipped, since the blocks give their own lengths.
fn read_object_header(pack: &mut impl Read) -> Option<Kind> {
    let [mut byte] = read_array(pack)?;
    let kind_number = (byte >> 4) & 0b111;
    let kind = [Kind::Commit, Kind::Tree, Kind::Blob]
        .into_iter()
        .find(|kind| *kind as u8 == kind_number)?;

    while byte & MORE_BYTES != 0 {
        [byte] = read_array(pack)?;
    }
    Some(kind)
}

fn read_zlib_stream(pack: &mut impl Read) -> Option<Vec<u8>> {
    if read_array(pack)? != ZLIB_HEADER {
        return None;
    }

    let mut content = Vec::new();
    loop {
        let [is_last] = read_array(pack)?;
        let length = u16::from_le_bytes(read_array(pack)?);
        let _inverted_length: [u8; 2] = read_array(pack)?;

        let start = content.len();
        content.resize(start + usize::from(length), 0);
        pack.read_exact(&mut content[start..]).ok()?;

        if is_last != 0 {
            break;
        }
    }

    let _adler_checksum: [u8; 4] = read_array(pack)?;
    Some(content)
}

fn read_array<const N: usize>(source: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Git;

    fn blob_of_size(size: usize) -> Object {
        let content = (0..size).map(|offset| (offset % 251) as u8).collect();
        Object::new(Kind::Blob, content)
    }

    fn index_files(folder: &Path) -> Vec<PathBuf> {
        let mut paths = files::walk(folder);
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "idx"));
        paths
    }

    /// Writes the first pack in a folder, and returns the path of its index.
    fn write_first_pack(folder: &Path, objects: &[Object]) -> PathBuf {
        let objects: Vec<&Object> = objects.iter().collect();
        write(folder, &objects).unwrap();
        index_files(folder).remove(0)
    }

    #[test]
    fn git_verifies_it_and_we_read_it_back_at_every_boundary_of_size() {
        let folder = tempfile::tempdir().unwrap();
        let objects = [0, 15, 16, 2047, 2048, 65_535, 65_536, 300_000].map(blob_of_size);
        let index = write_first_pack(folder.path(), &objects);

        let listing = Git::at(folder.path())
            .args(["verify-pack", "-v"])
            .arg(&index)
            .run()
            .unwrap();
        for object in &objects {
            let line = format!("{} blob   {} ", object.id, object.content.len());
            assert!(listing.contains(&line), "{listing}");
        }

        assert!(read_first_objects(folder.path(), objects[0].id, 100) == objects);

        let mut ids: Vec<ObjectId> = objects.iter().map(|object| object.id).collect();
        ids.sort();
        assert_eq!(read_ids(&index).unwrap(), ids);
    }

    #[test]
    fn a_second_pack_of_the_same_name_replaces_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let objects = [1, 2, 3].map(blob_of_size);
        write(folder.path(), &[&objects[0], &objects[1]]).unwrap();
        write(folder.path(), &[&objects[0], &objects[2]]).unwrap();

        let stored: Vec<ObjectId> = index_files(folder.path())
            .iter()
            .flat_map(|index| read_ids(index).unwrap())
            .collect();
        assert!(objects.iter().all(|object| stored.contains(&object.id)));
    }

    #[test]
    fn any_cut_or_changed_byte_is_noticed_and_yields_no_false_object() {
        let folder = tempfile::tempdir().unwrap();
        let objects = [20, 40].map(blob_of_size);
        let index = write_first_pack(folder.path(), &objects);

        for path in [index.with_extension("pack"), index.clone()] {
            let intact = std::fs::read(&path).unwrap();

            for offset in (0..intact.len()).filter(|offset| *offset < 120 || offset % 50 == 0) {
                let mut changed = intact.clone();
                changed[offset] ^= 0x41;

                for damaged in [&intact[..offset], &changed] {
                    files::write(&path, damaged, Survive::Kill).unwrap();
                    assert!(!is_whole(&index).unwrap(), "{offset}");

                    for read in read_first_objects(folder.path(), objects[0].id, 2) {
                        assert!(
                            objects
                                .iter()
                                .all(|real| real.id != read.id || *real == read)
                        );
                    }
                }
            }

            files::write(&path, &intact, Survive::Kill).unwrap();
            assert!(is_whole(&index).unwrap());
        }
    }
}
