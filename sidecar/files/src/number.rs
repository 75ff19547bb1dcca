//! Numbers as spreadsheets write them in any locale.

/// The character before the fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    NotANumber,
    /// Such as `1,234` in a file whose other numbers have a decimal point.
    Ambiguous,
}

impl DecimalMark {
    /// The mark that `text` proves: `0,25` and `1.234,5` prove a comma, but `1,234` could be either.
    pub fn proved_by(text: &str) -> Option<Self> {
        let digits = unsigned(text);
        if !digits.chars().all(|c| c.is_ascii_digit() || c == '.' || c == ',') {
            return None;
        }
        let last = Self::last_in(digits)?;
        (!is_grouped(digits, last.symbol())).then_some(last)
    }

    fn last_in(text: &str) -> Option<Self> {
        text.chars()
            .rev()
            .find_map(|c| [Self::Point, Self::Comma].into_iter().find(|mark| mark.symbol() == c))
    }

    fn symbol(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

/// Reads a finite number. `usual` is the mark of the file's other numbers.
pub fn parse(text: &str, usual: DecimalMark) -> Result<f64, Unreadable> {
    let text = text.trim_matches(|c: char| c == '$' || c.is_whitespace());
    let plain = match DecimalMark::last_in(text) {
        None => ungrouped(text),
        Some(mark) if mark != usual && is_grouped(unsigned(text), mark.symbol()) => {
            return Err(Unreadable::Ambiguous);
        }
        Some(mark) => match text.split_once(mark.symbol()) {
            Some((whole, fraction)) => format!("{}.{fraction}", ungrouped(whole)),
            None => return Err(Unreadable::NotANumber),
        },
    };
    plain.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(Unreadable::NotANumber)
}

fn ungrouped(whole: &str) -> String {
    let mut separators = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\''].into_iter();
    separators
        .find(|c| is_grouped(unsigned(whole), *c))
        .map_or_else(|| whole.into(), |c| whole.replace(c, ""))
}

fn unsigned(text: &str) -> &str {
    text.trim_start_matches(['-', '+', '$'])
}

/// Whether `text` is a whole number in groups of three digits.
fn is_grouped(text: &str, separator: char) -> bool {
    let all_digits = |group: &str| group.chars().all(|c| c.is_ascii_digit());
    text.split_once(separator).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && all_digits(first)
            && !first.starts_with('0')
            && rest.split(separator).all(|group| group.len() == 3 && all_digits(group))
    })
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};
    use super::*;

    #[test]
    fn reads_either_mark_when_there_is_no_doubt() {
        for (text, value) in [
            ("0,125", 0.125),
            ("0.125", 0.125),
            ("1.234,5", 1234.5),
            ("1,234.5", 1234.5),
            ("1 234,5", 1234.5),
            ("5\u{a0}960", 5960.0),
            ("$0.04", 0.04),
            ("5,1E-3", 0.0051),
            ("-1,0", -1.0),
        ] {
            assert_eq!((parse(text, Point), parse(text, Comma)), (Ok(value), Ok(value)), "{text}");
        }
    }

    #[test]
    fn three_digits_after_a_mark_are_a_fraction_only_with_the_files_own_mark() {
        assert_eq!((parse("1.234", Point), parse("1,234", Comma)), (Ok(1.234), Ok(1.234)));
        assert_eq!(parse("1,234", Point), Err(Unreadable::Ambiguous));
        assert_eq!(parse("1.234", Comma), Err(Unreadable::Ambiguous));
    }

    #[test]
    fn refuses_what_is_not_a_finite_number() {
        for text in ["NaN", "inf", "1e999", "1.2.3", "1.234.567", "1,2.3", "two", "$"] {
            assert_eq!(parse(text, Point), Err(Unreadable::NotANumber), "{text}");
        }
    }
}
