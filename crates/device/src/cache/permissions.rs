//! Checking that no other user can modify the cache. Only Unix permissions are checked.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub(super) enum AccessError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("another user can modify {}", .0.display())]
    Insecure(PathBuf),
}

/// Creates `directory` and its missing ancestors with mode 700.
pub(super) fn create_private_directory(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

/// The canonical path of `directory`, if no other user can modify it or any of its ancestors. They then cannot
/// replace it between this check and its use.
pub(super) fn resolve_private_directory(directory: &Path) -> Result<PathBuf, AccessError> {
    let (absolute, canonical) = (std::path::absolute(directory)?, directory.canonicalize()?);
    if !canonical.is_dir() {
        return Err(io::Error::from(io::ErrorKind::NotADirectory).into());
    }
    // Whoever can replace a symbolic link on the unresolved path chooses the directory, so that path is checked too.
    for path in canonical.ancestors().chain(absolute.ancestors().filter(|path| !canonical.starts_with(path)))
    {
        if is_modifiable_by_others(path, &path.symlink_metadata()?, path != canonical) {
            return Err(AccessError::Insecure(path.into()));
        }
    }
    Ok(canonical)
}

/// Whether `path` is a regular file that no other user can modify.
pub(super) fn is_private_file(path: &Path) -> io::Result<bool> {
    let metadata = path.symlink_metadata()?;
    Ok(metadata.is_file() && !is_modifiable_by_others(path, &metadata, false))
}

#[cfg(not(unix))]
fn is_modifiable_by_others(_path: &Path, _metadata: &Metadata, _is_ancestor: bool) -> bool {
    false
}

/// Root does not count as another user.
#[cfg(unix)]
fn is_modifiable_by_others(path: &Path, metadata: &Metadata, is_ancestor: bool) -> bool {
    use std::os::unix::fs::MetadataExt;

    const STICKY: u32 = 0o1000;
    const GROUP_WRITE: u32 = 0o020;
    const OTHER_WRITE: u32 = 0o002;
    let has_mode = |bit| metadata.mode() & bit != 0;
    if ![0, nix::unistd::geteuid().as_raw()].contains(&metadata.uid()) {
        return true;
    }
    // A symbolic link's mode is unused. In a sticky directory such as /tmp, others cannot rename what they do not own.
    if metadata.is_symlink() || (is_ancestor && has_mode(STICKY)) {
        return false;
    }
    has_mode(OTHER_WRITE) || (has_mode(GROUP_WRITE) && (!is_private_group(metadata.gid()) || has_acl(path)))
}

/// Whether `gid` is the user's private group: their primary group, with their name and no other member. Systems that
/// have those use a umask of 002, so their users' own directories are group-writable.
#[cfg(unix)]
fn is_private_group(gid: u32) -> bool {
    use nix::unistd::{Group, User, geteuid};

    let (Ok(Some(user)), Ok(Some(group))) = (User::from_uid(geteuid()), Group::from_gid(gid.into())) else {
        return false;
    };
    group.gid == user.gid && group.name == user.name && group.mem.iter().all(|member| *member == user.name)
}

/// Whether `path` has a POSIX ACL. Its group bits are then the ACL's mask, which may let other users write.
#[cfg(unix)]
fn has_acl(path: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => rustix::fs::getxattr(path, "system.posix_acl_access", &mut [0u8; 0]).is_ok(),
        _ => {
            let _ = path;
            false
        }
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};

    use super::*;
    use crate::{Cache, testing};

    const KEY: [&str; 1] = ["program"];
    const OTHER_ID: u32 = 54_321;

    /// A cache at `parent/cache` in a temporary directory, with one entry.
    struct Fixture {
        root: tempfile::TempDir,
        parent: PathBuf,
        directory: PathBuf,
        entry: PathBuf,
    }

    impl Fixture {
        fn new() -> Self {
            let root = tempfile::tempdir().unwrap();
            let (parent, directory) = (root.path().join("parent"), root.path().join("parent/cache"));
            Cache::at(&directory).write(&KEY, b"binary");
            let entry = directory.read_dir().unwrap().next().unwrap().unwrap().path();
            Self { root, parent, directory, entry }
        }

        fn is_read(&self) -> bool {
            Cache::at(&self.directory).read(&KEY).is_some()
        }

        fn is_written(&self) -> bool {
            Cache::at(&self.directory).write(&["other"], b"binary");
            self.directory.read_dir().unwrap().count() == 2
        }
    }

    fn set_mode(path: &Path, mode: u32) {
        std::fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn new_directories_and_entries_are_private() {
        let fixture = Fixture::new();
        let modes = [&fixture.parent, &fixture.directory, &fixture.entry]
            .map(|path| path.metadata().unwrap().mode() & 0o777);
        assert_eq!(modes, [0o700, 0o700, 0o600]);
    }

    #[test]
    fn world_writable_directory_or_ancestor_disables_the_cache() {
        let cases = [
            (0o755, 0o755, true),
            (0o700, 0o757, false),
            (0o700, 0o1777, false),
            (0o757, 0o700, false),
            (0o1777, 0o700, true),
        ];
        for (parent_mode, mode, expected) in cases {
            let fixture = Fixture::new();
            set_mode(&fixture.parent, parent_mode);
            set_mode(&fixture.directory, mode);
            assert_eq!([fixture.is_read(), fixture.is_written()], [expected; 2], "{parent_mode:o}, {mode:o}");
        }
    }

    #[test]
    fn writable_or_linked_entry_misses_until_it_is_rewritten() {
        let fixture = Fixture::new();
        set_mode(&fixture.entry, 0o606);
        assert!(!fixture.is_read());
        Cache::at(&fixture.directory).write(&KEY, b"binary");
        assert!(fixture.is_read());

        let moved = fixture.root.path().join("moved");
        std::fs::rename(&fixture.entry, &moved).unwrap();
        symlink(moved, &fixture.entry).unwrap();
        assert!(!fixture.is_read());
    }

    #[test]
    fn symbolic_link_is_followed_only_if_it_and_its_target_are_private() {
        let fixture = Fixture::new();
        let links = fixture.root.path().join("links");
        create_private_directory(&links).unwrap();
        symlink(&fixture.directory, links.join("cache")).unwrap();
        for (links_mode, parent_mode, expected) in
            [(0o700, 0o700, true), (0o777, 0o700, false), (0o700, 0o777, false)]
        {
            set_mode(&links, links_mode);
            set_mode(&fixture.parent, parent_mode);
            assert_eq!(
                Cache::at(links.join("cache")).read(&KEY).is_some(),
                expected,
                "{links_mode:o}, {parent_mode:o}"
            );
        }
    }

    #[test]
    fn another_owner_or_a_shared_group_disables_the_cache() {
        if !nix::unistd::geteuid().is_root() {
            return testing::skipped("cache files of another user, which only root can create");
        }
        for (index, (uid, gid)) in (0..3).flat_map(|index| [(index, (OTHER_ID, 0)), (index, (0, OTHER_ID))]) {
            let fixture = Fixture::new();
            let path = [&fixture.parent, &fixture.directory, &fixture.entry][index];
            if lchown(path, Some(uid), Some(gid)).is_err() {
                return testing::skipped(
                    "cache files of another user, since this user namespace has only root",
                );
            }
            set_mode(path, if uid == 0 { 0o770 } else { 0o700 });
            assert!(!fixture.is_read(), "{} of {uid}:{gid}", path.display());
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn private_group_may_write_unless_an_acl_admits_another_user() {
        let fixture = Fixture::new();
        if !is_private_group(fixture.directory.metadata().unwrap().gid()) {
            return testing::skipped("a group-writable cache, since the user has no private group");
        }
        set_mode(&fixture.directory, 0o775);
        assert!(fixture.is_read());
        // Version 2, then a tag, permissions and an ID each for the owner, a named user, the group, the mask and others.
        let entries = [
            (0x01, 7, u32::MAX),
            (0x02, 7, OTHER_ID),
            (0x04, 0, u32::MAX),
            (0x10, 7, u32::MAX),
            (0x20, 0, u32::MAX),
        ];
        let words = entries.into_iter().flat_map(|(tag, permissions, id)| [tag | permissions << 16, id]);
        let acl: Vec<u8> = [2].into_iter().chain(words).flat_map(u32::to_le_bytes).collect();
        match rustix::fs::setxattr(
            &fixture.directory,
            "system.posix_acl_access",
            &acl,
            rustix::fs::XattrFlags::empty(),
        ) {
            Ok(()) => assert!(!fixture.is_read()),
            Err(error) => testing::skipped(&format!("a cache with an ACL: {error}")),
        }
    }
}
