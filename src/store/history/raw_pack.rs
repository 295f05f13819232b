//! The packs that commits are first written in: two files for any number of objects, with no compression and no
//! fsync. The next repack replaces them. `man gitformat-pack` has the format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha1::{Digest, Sha1};

use super::objects::{Kind, Object, ObjectId};
use crate::files::{self, Survive};

const PREFIX: &str = "raw-";
const PACK_START: &[u8] = b"PACK\0\0\0\x02";
const INDEX_START: &[u8] = b"\xfftOc\0\0\0\x02";
const ZLIB_START: [u8; 2] = [0x78, 0x01];
const HASH: usize = 20;

pub fn is_raw(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}

fn path_for(folder: &Path, id: ObjectId) -> PathBuf {
    folder.join(format!("{PREFIX}{id}.pack"))
}

/// The first object names the pack, so that [`read_start`] can find it. No two may be the same.
pub fn write(folder: &Path, objects: &[&Object]) -> Result<()> {
    let Some(first) = objects.first() else {
        return Ok(());
    };
    let mut pack = [PACK_START, &u32::try_from(objects.len())?.to_be_bytes()].concat();
    let mut places = BTreeMap::new();
    for object in objects {
        let offset = pack.len();
        put_object(&mut pack, object);
        places.insert(
            object.id,
            [
                crc32fast::hash(&pack[offset..]),
                i32::try_from(offset)?.cast_unsigned(),
            ],
        );
    }
    let checksum = seal(&mut pack);

    let mut index = INDEX_START.to_vec();
    let ids: Vec<&ObjectId> = places.keys().collect();
    index.extend(
        (0..=u8::MAX)
            .flat_map(|byte| (ids.partition_point(|id| id.0[0] <= byte) as u32).to_be_bytes()),
    );
    index.extend(ids.iter().flat_map(|id| id.0));
    index.extend((0..2).flat_map(|column| {
        places
            .values()
            .flat_map(move |place| place[column].to_be_bytes())
    }));
    index.extend(checksum.0);
    seal(&mut index);

    // Git sees a pack only through its index, so the pack needs no temporary name.
    let mut path = path_for(folder, first.id);
    if !files::write_new(&path, &pack, 0o444)? {
        // The same commit was made before, perhaps along with other objects, which must stay.
        path = path_for(folder, checksum);
        files::write_with_mode(&path, &pack, Survive::Kill, 0o444)?;
    }
    files::write_with_mode(&path.with_extension("idx"), &index, Survive::Kill, 0o444)
}

/// The first few objects of the pack that `id` names, or as many as can be read. Each is hashed again.
pub fn read_start(folder: &Path, id: ObjectId, most: usize) -> Vec<Object> {
    let Ok(mut pack) = File::open(path_for(folder, id)).map(BufReader::new) else {
        return Vec::new();
    };
    let count =
        take::<12>(&mut pack).map_or(0, |[.., a, b, c, d]| u32::from_be_bytes([a, b, c, d]));
    std::iter::from_fn(|| take_object(&mut pack))
        .take(most.min(count as usize))
        .collect()
}

/// Whether a pack and its index are both there, whole, and belong together.
pub fn is_whole(index: &Path) -> Result<bool> {
    let read = |path: &Path| files::read(path).map(Option::unwrap_or_default);
    let (pack, index) = (read(&index.with_extension("pack"))?, read(index)?);
    Ok(unseal(&pack)
        .zip(unseal(&index))
        .is_some_and(|((_, checksum), (index, _))| index.ends_with(checksum)))
}

/// The ids in any pack's index.
pub fn ids_in(index: &Path) -> Result<Vec<ObjectId>> {
    let bytes = files::read(index)?.unwrap_or_default();
    let parse = || {
        let (count, rest) = bytes
            .strip_prefix(INDEX_START)?
            .get(255 * 4..)?
            .split_first_chunk()?;
        let ids = rest
            .as_chunks()
            .0
            .get(..u32::from_be_bytes(*count) as usize)?;
        Some(ids.iter().copied().map(ObjectId).collect())
    };
    parse().with_context(|| format!("{} is damaged", index.display()))
}

fn seal(file: &mut Vec<u8>) -> ObjectId {
    let checksum = ObjectId(Sha1::digest(&file).into());
    file.extend(checksum.0);
    checksum
}

/// A file's content and checksum, if they agree.
fn unseal(file: &[u8]) -> Option<(&[u8], &[u8; HASH])> {
    file.split_last_chunk()
        .filter(|(content, checksum)| Sha1::digest(content)[..] == checksum[..])
}

/// Its kind and size, and then a zlib stream of stored blocks (RFC 1950 and 1951).
fn put_object(pack: &mut Vec<u8>, object: &Object) {
    let size = object.content.len();
    let (mut byte, mut high) = ((object.kind as u8) << 4 | (size & 0xf) as u8, size >> 4);
    while high > 0 {
        pack.push(byte | 0x80);
        (byte, high) = ((high & 0x7f) as u8, high >> 7);
    }
    pack.push(byte);
    pack.extend(ZLIB_START);
    let mut rest = &object.content[..];
    loop {
        let length = u16::try_from(rest.len()).unwrap_or(u16::MAX);
        let block;
        (block, rest) = rest.split_at(length.into());
        pack.push(rest.is_empty().into());
        pack.extend([length.to_le_bytes(), (!length).to_le_bytes()].as_flattened());
        pack.extend(block);
        if rest.is_empty() {
            return pack.extend(adler2::adler32_slice(&object.content).to_be_bytes());
        }
    }
}

fn take_object(pack: &mut impl Read) -> Option<Object> {
    let [mut byte] = take(pack)?;
    let kind = [Kind::Commit, Kind::Tree, Kind::Blob]
        .into_iter()
        .find(|kind| *kind as u8 == (byte >> 4) & 7)?;
    while byte & 0x80 != 0 {
        [byte] = take(pack)?;
    }
    take(pack).filter(|start| *start == ZLIB_START)?;
    let mut content = Vec::new();
    loop {
        let [is_last, low, high, _, _] = take(pack)?;
        let start = content.len();
        content.resize(start + usize::from(u16::from_le_bytes([low, high])), 0);
        pack.read_exact(&mut content[start..]).ok()?;
        if is_last != 0 {
            return take::<4>(pack).map(|_| Object::new(kind, content));
        }
    }
}

fn take<const N: usize>(source: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    source.read_exact(&mut bytes).ok().map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blobs(sizes: &[usize]) -> Vec<Object> {
        sizes
            .iter()
            .map(|size| Object::new(Kind::Blob, (0..*size).map(|at| (at % 251) as u8).collect()))
            .collect()
    }

    fn indexes(folder: &Path) -> Vec<PathBuf> {
        files::walk(folder)
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "idx"))
            .collect()
    }

    #[test]
    fn git_verifies_it_and_we_read_it_back_at_every_boundary_of_size() {
        let (folder, objects) = (
            tempfile::tempdir().unwrap(),
            blobs(&[0, 15, 16, 2047, 2048, 65_535, 65_536, 300_000]),
        );
        write(folder.path(), &objects.iter().collect::<Vec<_>>()).unwrap();
        let index = indexes(folder.path()).remove(0);
        let listed = crate::git::Git::at(folder.path())
            .args(["verify-pack", "-v"])
            .arg(&index)
            .run()
            .unwrap();
        assert!(
            objects.iter().all(|it| listed.contains(&format!(
                "{} blob   {} ",
                it.id,
                it.content.len()
            ))),
            "{listed}"
        );
        assert!(read_start(folder.path(), objects[0].id, 100) == objects);
        let mut ids: Vec<ObjectId> = objects.iter().map(|object| object.id).collect();
        ids.sort();
        assert_eq!(ids_in(&index).unwrap(), ids);
    }

    #[test]
    fn a_second_pack_of_the_same_name_replaces_nothing() {
        let (folder, objects) = (tempfile::tempdir().unwrap(), blobs(&[1, 2, 3]));
        write(folder.path(), &[&objects[0], &objects[1]]).unwrap();
        write(folder.path(), &[&objects[0], &objects[2]]).unwrap();
        let stored: Vec<ObjectId> = indexes(folder.path())
            .iter()
            .flat_map(|index| ids_in(index).unwrap())
            .collect();
        assert!(objects.iter().all(|object| stored.contains(&object.id)));
    }

    #[test]
    fn any_cut_or_changed_byte_is_noticed_and_yields_no_false_object() {
        let (folder, objects) = (tempfile::tempdir().unwrap(), blobs(&[20, 40]));
        write(folder.path(), &objects.iter().collect::<Vec<_>>()).unwrap();
        let index = indexes(folder.path()).remove(0);
        for path in [index.with_extension("pack"), index.clone()] {
            let whole = std::fs::read(&path).unwrap();
            for at in (0..whole.len()).filter(|at| *at < 120 || at % 50 == 0) {
                let mut changed = whole.clone();
                changed[at] ^= 0x41;
                for damaged in [&whole[..at], &changed] {
                    files::write(&path, damaged, Survive::Kill).unwrap();
                    assert!(!is_whole(&index).unwrap(), "{at}");
                    let read = read_start(folder.path(), objects[0].id, 2);
                    assert!(
                        read.iter()
                            .all(|it| objects.iter().all(|real| real.id != it.id || real == it))
                    );
                }
            }
            files::write(&path, &whole, Survive::Kill).unwrap();
            assert!(is_whole(&index).unwrap());
        }
    }
}
