//! A word after expansion, and how much of it is known.

/// How much of a word is known, from most to least.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub enum Certainty {
    /// All of it.
    #[default]
    Exact,
    /// Its text, but it is one of a search's results and may not be there at all.
    Listed,
    /// All but a number, hash or date, for which the text has a `0`.
    Token,
    /// That it is one word, and starts with the text.
    Prefix,
    /// Nothing: it may be any number of words.
    Unknown,
}

#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Word {
    pub text: String,
    pub certainty: Certainty,
    /// It comes from a search or a bare `*`.
    pub swept: bool,
}

impl Word {
    pub fn exact(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn swept(text: String, certainty: Certainty) -> Self {
        Self {
            text,
            certainty,
            swept: true,
        }
    }

    pub fn token() -> Self {
        Self {
            certainty: Certainty::Token,
            ..Self::exact("0")
        }
    }

    pub fn unknown() -> Self {
        Self {
            certainty: Certainty::Unknown,
            ..Self::default()
        }
    }

    /// As certain as this word, with other text.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..*self
        }
    }

    /// The text, if the word is certainly there and certainly that.
    pub fn known(&self) -> Option<&str> {
        self.text_if(Certainty::Exact)
    }

    /// The text, if the word is at least this certain.
    pub fn text_if(&self, certainty: Certainty) -> Option<&str> {
        (self.certainty <= certainty).then_some(&self.text)
    }

    /// Whether arithmetic would take it as a number, and not as an expression to evaluate.
    pub fn is_number(&self) -> bool {
        let digits = self.text_if(Certainty::Token);
        digits.is_some_and(|it| {
            it.trim_matches(['-', ' '])
                .bytes()
                .all(|c| c.is_ascii_digit())
        })
    }

    /// The two sides of `NAME=VALUE`.
    pub fn assignment(&self) -> Option<(&str, Self)> {
        let (name, value) = self.text_if(Certainty::Prefix)?.split_once('=')?;
        is_name(name).then(|| (name, self.with_text(value)))
    }

    /// Adds more to the same word.
    pub fn append(&mut self, more: &Self) {
        if self.certainty < Certainty::Prefix {
            self.text.push_str(&more.text);
        }
        self.certainty = self.certainty.max(more.certainty);
        self.swept |= more.swept;
    }

    /// The same value inside double quotes, where it stays one word.
    pub fn quoted(self) -> Self {
        Self {
            certainty: self.certainty.min(Certainty::Prefix),
            ..self
        }
    }
}

/// Whether a variable can have this name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_character)
}

pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
