//! A whole number as it is written. Its type depends on the platform.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IntegerLiteral {
    pub value: u64,
    pub is_decimal: bool,
    pub is_unsigned: bool,
    /// How many times its suffix has `l`.
    pub longs: usize,
}

impl IntegerLiteral {
    /// Of the first type that holds it. Only a decimal literal never becomes unsigned by itself.
    pub fn size_and_sign(self, long_size: u64) -> (u64, bool) {
        let smallest = [4, long_size, 8][self.longs.min(2)];
        let fits = |(size, signed): &(u64, bool)| {
            let is_allowed = if *signed { !self.is_unsigned } else { self.is_unsigned || !self.is_decimal };
            is_allowed && *size >= smallest && u128::from(self.value) >> (size * 8 - u64::from(*signed)) == 0
        };
        [(4, true), (4, false), (8, true)].into_iter().find(fits).unwrap_or((8, false))
    }

    pub fn spelling(self) -> String {
        let digits = if self.is_decimal { self.value.to_string() } else { format!("{:#x}", self.value) };
        format!("{digits}{}{}", if self.is_unsigned { "u" } else { "" }, "l".repeat(self.longs))
    }
}
