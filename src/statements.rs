//! Splits SQL into statements as its lines arrive, looking at each character once.

/// What the text so far has left open.
#[derive(Default)]
enum Within {
    #[default]
    Code,
    /// A string or quoted name that ends with this mark. In an `E'..'` string a backslash escapes.
    Quotes {
        end: String,
        escapes: bool,
    },
    Comment {
        depth: usize,
    },
}

#[derive(Default)]
pub struct Splitter {
    text: String,
    within: Within,
    has_code: bool,
}

fn in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Splitter {
    /// The statements that this line completes.
    pub fn push(&mut self, line: &str) -> Vec<String> {
        let mut complete = Vec::new();
        let mut rest = line.trim_start_matches('\u{feff}');
        while let Some(first) = rest.chars().next() {
            if first == ';' && matches!(self.within, Within::Code) {
                complete.extend(self.finish());
                rest = &rest[1..];
                continue;
            }
            let (taken, after) = rest.split_at(self.step(rest, first));
            self.text += taken;
            rest = after;
        }
        complete
    }

    /// Moves past the next mark, and returns its length.
    fn step(&mut self, rest: &str, first: char) -> usize {
        let (within, length) = match &self.within {
            Within::Code if rest.starts_with("--") => return rest.find('\n').unwrap_or(rest.len()),
            Within::Code if rest.starts_with("/*") => (Within::Comment { depth: 1 }, 2),
            Within::Comment { depth } if rest.starts_with("/*") => {
                (Within::Comment { depth: depth + 1 }, 2)
            }
            Within::Comment { depth: 1 } if rest.starts_with("*/") => (Within::Code, 2),
            Within::Comment { depth } if rest.starts_with("*/") => {
                (Within::Comment { depth: depth - 1 }, 2)
            }
            Within::Quotes { escapes: true, .. } if first == '\\' || rest.starts_with("''") => {
                return rest.ceil_char_boundary(2);
            }
            Within::Quotes { end, .. } if rest.starts_with(end.as_str()) => {
                (Within::Code, end.len())
            }
            Within::Code => {
                self.has_code |= !first.is_whitespace();
                let tag = rest.strip_prefix('$').filter(|_| !self.text.ends_with(in_word));
                let tag = tag
                    .and_then(|tag| tag.trim_start_matches(in_word).strip_prefix('$'))
                    .map(|after| &rest[..rest.len() - after.len()]);
                let Some(end) = tag.or(matches!(first, '\'' | '"' | '`').then(|| &rest[..1]))
                else {
                    return first.len_utf8();
                };
                let escapes = first == '\''
                    && self
                        .text
                        .strip_suffix(['e', 'E'])
                        .is_some_and(|before| !before.ends_with(in_word));
                (Within::Quotes { end: end.to_owned(), escapes }, end.len())
            }
            _ => return first.len_utf8(),
        };
        self.within = within;
        length
    }

    /// Whether a statement has begun and not ended.
    pub fn is_open(&self) -> bool {
        self.has_code || !matches!(self.within, Within::Code)
    }

    /// The statement so far, unless it is only comments.
    pub fn finish(&mut self) -> Option<String> {
        Some(std::mem::take(self))
            .filter(Self::is_open)
            .map(|done| done.text.trim_start().to_owned())
    }

    /// All the statements of a text.
    pub fn split(text: &str) -> Vec<String> {
        let mut splitter = Self::default();
        let mut statements = splitter.push(text);
        statements.extend(splitter.finish());
        statements
    }
}
