use super::*;

const OBSOLETE: [&str; 3] = ["index.sqlite", "index.sqlite-wal", "index.sqlite-shm"];

fn write_obsolete_files(folder: &Path) {
    for name in OBSOLETE {
        fs::write(folder.join(name), "old mail").unwrap();
    }
}

fn has_obsolete_file(folder: &Path) -> bool {
    OBSOLETE.iter().any(|name| folder.join(name).exists())
}

#[test]
fn creating_or_scrubbing_the_index_deletes_other_index_files() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("checkpoint"), "").unwrap();

    write_obsolete_files(folder);
    let index = Index::open(&folder.join(FILE), Default::default).unwrap();
    assert!(!has_obsolete_file(folder));

    write_obsolete_files(folder);
    index.scrub().unwrap();
    assert!(!has_obsolete_file(folder));

    assert!(index.is_current());
    assert!(folder.join(format!("{FILE}-wal")).exists());
    assert!(folder.join("checkpoint").exists());
}
