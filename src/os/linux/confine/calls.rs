//! The system calls that name a file or can reach outside the process, by the places of their arguments.

use syscalls::Sysno;

#[derive(Clone, Copy)]
pub enum Rule {
    /// It can be made on a copy, with the same other arguments.
    File(FileEffect, PathArgument, &'static [Buffer]),
    Open {
        at: PathArgument,
        flags: Option<usize>,
        mode: usize,
    },
    Remove {
        at: PathArgument,
        is_folder: Flag,
    },
    Rename {
        from: PathArgument,
        to: PathArgument,
        flags: Option<usize>,
    },
    Link {
        from: PathArgument,
        to: PathArgument,
    },
    /// Only the caller itself can do it, and so only with the real file.
    Enter(PathArgument),
    Contact(AddressArgument),
    Bind,
    Signal,
    /// It gets an object of System V by a key that other processes can know.
    SharedByKey,
    Clone,
    /// As `Clone`, with the flags at the start of a structure.
    CloneByStructure,
    Fork,
    Random,
    /// Programs do without it, as they do on older kernels.
    Missing,
    Forbidden,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileEffect {
    Looks,
    Changes,
    Creates,
}

#[derive(Clone, Copy)]
pub struct PathArgument {
    /// The descriptor that a relative path starts from, or that is meant if there is no path.
    pub start: Option<usize>,
    pub path: Option<usize>,
    pub follows_link: Flag,
}

#[derive(Clone, Copy)]
pub enum Flag {
    Is(bool),
    Set(usize, i32),
    Clear(usize, i32),
}

#[derive(Clone, Copy)]
pub enum Buffer {
    Text(usize),
    In(usize, Length),
    Out(usize, Length),
}

#[derive(Clone, Copy)]
pub enum Length {
    Fixed(usize),
    Argument(usize),
}

#[derive(Clone, Copy)]
pub enum AddressArgument {
    /// Its length is the next argument.
    At(usize),
    InMessage,
    InMessages,
}

impl Flag {
    pub fn holds(self, arguments: &[u64; 6]) -> bool {
        match self {
            Self::Is(fixed) => fixed,
            Self::Set(index, bit) => arguments[index] as i32 & bit != 0,
            Self::Clear(index, bit) => arguments[index] as i32 & bit == 0,
        }
    }
}

const fn path(index: usize, follows_link: bool) -> PathArgument {
    PathArgument { start: None, path: Some(index), follows_link: Flag::Is(follows_link) }
}

/// A descriptor at `index`, and a path after it.
const fn path_at(index: usize, follows_link: Flag) -> PathArgument {
    PathArgument { start: Some(index), path: Some(index + 1), follows_link }
}

const fn unless_told(flags: usize) -> PathArgument {
    path_at(0, Flag::Clear(flags, libc::AT_SYMLINK_NOFOLLOW))
}

const FOLLOWED: PathArgument = path(0, true);
const ITSELF: PathArgument = path(0, false);
const FOLLOWED_AT: PathArgument = path_at(0, Flag::Is(true));
const ITSELF_AT: PathArgument = path_at(0, Flag::Is(false));
const DESCRIPTOR: PathArgument = PathArgument { start: Some(0), path: None, follows_link: Flag::Is(true) };

const STAT: Length = Length::Fixed(size_of::<libc::stat>());
const STATX: Length = Length::Fixed(256);
const STATFS: Length = Length::Fixed(size_of::<libc::statfs>());
const TWO_SECONDS: Length = Length::Fixed(size_of::<libc::utimbuf>());
const TWO_TIMES: Length = Length::Fixed(size_of::<[libc::timespec; 2]>());
const GET_ATTRIBUTE: &[Buffer] = &[Buffer::Text(1), Buffer::Out(2, Length::Argument(3))];
const SET_ATTRIBUTE: &[Buffer] = &[Buffer::Text(1), Buffer::In(2, Length::Argument(3))];
const LIST: &[Buffer] = &[Buffer::Out(1, Length::Argument(2))];

/// By name, since not every processor has every call.
pub fn rule_of(call: Sysno) -> Option<Rule> {
    use FileEffect::{Changes, Creates, Looks};
    use Rule::File;
    Some(match call.name() {
        "stat" => File(Looks, FOLLOWED, &[Buffer::Out(1, STAT)]),
        "lstat" => File(Looks, ITSELF, &[Buffer::Out(1, STAT)]),
        "newfstatat" | "fstatat" => File(Looks, unless_told(3), &[Buffer::Out(2, STAT)]),
        "statx" => File(Looks, unless_told(2), &[Buffer::Out(4, STATX)]),
        "statfs" => File(Looks, FOLLOWED, &[Buffer::Out(1, STATFS)]),
        "access" => File(Looks, FOLLOWED, &[]),
        "faccessat" => File(Looks, FOLLOWED_AT, &[]),
        "faccessat2" => File(Looks, unless_told(3), &[]),
        "readlink" | "llistxattr" => File(Looks, ITSELF, LIST),
        "readlinkat" => File(Looks, ITSELF_AT, &[Buffer::Out(2, Length::Argument(3))]),
        "listxattr" => File(Looks, FOLLOWED, LIST),
        "getxattr" => File(Looks, FOLLOWED, GET_ATTRIBUTE),
        "lgetxattr" => File(Looks, ITSELF, GET_ATTRIBUTE),

        "chmod" | "chown" | "truncate" => File(Changes, FOLLOWED, &[]),
        "lchown" => File(Changes, ITSELF, &[]),
        "fchmod" | "fchown" => File(Changes, DESCRIPTOR, &[]),
        "fchmodat" => File(Changes, FOLLOWED_AT, &[]),
        "fchmodat2" => File(Changes, unless_told(3), &[]),
        "fchownat" => File(Changes, unless_told(4), &[]),
        "utime" => File(Changes, FOLLOWED, &[Buffer::In(1, TWO_SECONDS)]),
        "utimes" => File(Changes, FOLLOWED, &[Buffer::In(1, TWO_TIMES)]),
        "futimesat" => File(Changes, FOLLOWED_AT, &[Buffer::In(2, TWO_TIMES)]),
        "utimensat" => File(Changes, unless_told(3), &[Buffer::In(2, TWO_TIMES)]),
        "setxattr" => File(Changes, FOLLOWED, SET_ATTRIBUTE),
        "lsetxattr" => File(Changes, ITSELF, SET_ATTRIBUTE),
        "fsetxattr" => File(Changes, DESCRIPTOR, SET_ATTRIBUTE),
        "removexattr" => File(Changes, FOLLOWED, &[Buffer::Text(1)]),
        "lremovexattr" => File(Changes, ITSELF, &[Buffer::Text(1)]),
        "fremovexattr" => File(Changes, DESCRIPTOR, &[Buffer::Text(1)]),

        "mkdir" => File(Creates, ITSELF, &[]),
        "mkdirat" => File(Creates, ITSELF_AT, &[]),
        "symlink" => File(Creates, const { path(1, false) }, &[Buffer::Text(0)]),
        "symlinkat" => File(Creates, const { path_at(1, Flag::Is(false)) }, &[Buffer::Text(0)]),

        "open" => Rule::Open { at: path_with(None, 0, 1), flags: Some(1), mode: 2 },
        "openat" => Rule::Open { at: path_with(Some(0), 1, 2), flags: Some(2), mode: 3 },
        "creat" => Rule::Open { at: FOLLOWED, flags: None, mode: 1 },
        "unlink" => Rule::Remove { at: ITSELF, is_folder: Flag::Is(false) },
        "rmdir" => Rule::Remove { at: ITSELF, is_folder: Flag::Is(true) },
        "unlinkat" => Rule::Remove { at: ITSELF_AT, is_folder: Flag::Set(2, libc::AT_REMOVEDIR) },
        "rename" => Rule::Rename { from: ITSELF, to: path(1, false), flags: None },
        "renameat" => Rule::Rename { from: ITSELF_AT, to: path_at(2, Flag::Is(false)), flags: None },
        "renameat2" => Rule::Rename { from: ITSELF_AT, to: path_at(2, Flag::Is(false)), flags: Some(4) },
        "link" => Rule::Link { from: ITSELF, to: path(1, false) },
        "linkat" => {
            Rule::Link { from: path_at(0, Flag::Set(4, libc::AT_SYMLINK_FOLLOW)), to: path_at(2, Flag::Is(false)) }
        }
        "chdir" | "execve" => Rule::Enter(FOLLOWED),
        "execveat" => Rule::Enter(unless_told(4)),

        "connect" => Rule::Contact(AddressArgument::At(1)),
        "sendto" => Rule::Contact(AddressArgument::At(4)),
        "sendmsg" => Rule::Contact(AddressArgument::InMessage),
        "sendmmsg" => Rule::Contact(AddressArgument::InMessages),
        "bind" => Rule::Bind,
        // Not `tgkill`, which debuggers use all the time, and could not bear to have interrupted.
        "kill" | "rt_sigqueueinfo" => Rule::Signal,
        "shmget" | "msgget" | "semget" => Rule::SharedByKey,

        "clone" => Rule::Clone,
        "clone3" => Rule::CloneByStructure,
        "fork" | "vfork" => Rule::Fork,
        "getrandom" => Rule::Random,

        "openat2" | "setxattrat" | "removexattrat" | "file_setattr" => Rule::Missing,
        "io_uring_setup" | "mknod" | "mknodat" | "open_by_handle_at" | "mq_open" | "mq_unlink" | "pidfd_getfd"
        | "pidfd_send_signal" | "process_vm_writev" | "mount" | "umount2" | "move_mount" | "mount_setattr"
        | "chroot" | "pivot_root" | "setns" | "swapon" | "swapoff" | "acct" | "reboot" | "init_module"
        | "finit_module" | "delete_module" | "settimeofday" | "clock_settime" | "sethostname" | "setdomainname" => {
            Rule::Forbidden
        }
        _ => return None,
    })
}

/// The path of an `open` that has its flags at `flags`.
const fn path_with(start: Option<usize>, path: usize, flags: usize) -> PathArgument {
    PathArgument { start, path: Some(path), follows_link: Flag::Clear(flags, libc::O_NOFOLLOW) }
}
