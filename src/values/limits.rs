//! How much of a value to show, and in what notation.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Format {
    #[default]
    Natural,
    Hex,
    Binary,
    Octal,
    Decimal,
    Char,
    /// The real members of standard types.
    Raw,
}

/// What a visualiser may ask of the notation.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    pub format: Option<Format>,
    /// Without quotes, or the `0x` of a number.
    pub is_bare: bool,
    pub hides_address: bool,
    pub hides_dynamic_type: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Levels of members and elements.
    pub depth: usize,
    /// The outermost container is shown from this element on.
    pub start: u64,
    /// Elements of the outermost container, or characters of the outermost string.
    pub count: Option<u64>,
    /// Roughly how much text to produce.
    pub bytes: usize,
    /// A value that is itself a string may have this many bytes, if that is more.
    pub string_bytes: usize,
    pub format: Format,
    /// Without this, a plain pointer is its address alone, unless it is a C string.
    pub follows_pointers: bool,
    /// The value was asked for by name, so even a stream or a regex shows its insides.
    pub is_asked_for: bool,
}

impl Limits {
    pub const USUAL_DEPTH: usize = 3;

    pub const fn within(bytes: usize, depth: usize) -> Self {
        Self {
            depth,
            start: 0,
            count: None,
            bytes,
            string_bytes: 0,
            format: Format::Natural,
            follows_pointers: true,
            is_asked_for: false,
        }
    }
}
