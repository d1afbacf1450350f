//! What an argument seems to be, and whether its value may be copied into a policy.

const SECRET_NAMES: &str = "apikey auth authorization bearer cookie cookies credential credentials \
    cvc cvv otp passcode passphrase passwd password pin pwd secret ssn token";
/// A `key` is a secret only after one of these.
const SECRET_KEYS: &str = "access api encryption license private secret signing ssh";
const PROSE_NAMES: &str = "body caption comment content contents description message note notes \
    observation observations prompt reason str string subject summary text thought title";
const PATH_NAMES: &str = "cwd destination dir directory file filename filepath files folder path \
    paths root source workdir";
const LINK_NAMES: &str = "endpoint href link links uri url urls";
const TARGET_NAMES: &str = "account address addresses args argv bcc branch cc channel cmd code \
    command commands diff email expression host iban id ids input key number owner patch payee \
    phone port program query recipient recipients repo script sql statement target to user \
    username wallet words";

const SECRET_STARTS: &[&str] = &[
    "AKIA",
    "ASIA",
    "eyJ",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_",
    "xoxb-",
    "xoxp-",
];
/// A word that has one of those starts is a secret from this length on.
const SHORTEST_MARKED_SECRET: usize = 12;
/// So is any run of letters and digits, with some of each.
const SHORTEST_RANDOM_RUN: usize = 20;

/// What an argument's name says of it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Role {
    Secret,
    /// Words for people, which differ from call to call.
    Prose,
    Path,
    Link,
    /// It says what the call does or whom it reaches, so only the values seen will do.
    Target,
    Other,
}

impl Role {
    /// The last word counts most: a `token_address` is an address.
    pub fn of(name: &str) -> Self {
        let words = words(name);
        let last = words.last().map_or("", String::as_str);
        let is_secret_key = last == "key" && words.iter().any(|word| has(SECRET_KEYS, word));
        let roles = [
            (PROSE_NAMES, Self::Prose),
            (PATH_NAMES, Self::Path),
            (LINK_NAMES, Self::Link),
            (TARGET_NAMES, Self::Target),
        ];
        let named = roles.into_iter().find(|(names, _)| has(names, last));
        match named.map_or(Self::Other, |(_, role)| role) {
            Self::Target if is_secret_key => Self::Secret,
            Self::Prose | Self::Other if words.iter().any(|word| has(SECRET_NAMES, word)) => {
                Self::Secret
            }
            role => role,
        }
    }

    /// Whether a rule that did not test such an argument would allow quite another call.
    pub fn is_decisive(self) -> bool {
        matches!(self, Self::Path | Self::Link | Self::Target)
    }

    /// Whether a text is short enough for a policy, and shows no sign of a secret.
    pub fn may_copy(self, text: &str) -> bool {
        let is_short = match self.is_decisive() {
            true => text.len() <= 300,
            false => text.len() <= 80 && !text.contains('\n'),
        };
        is_short && !looks_secret(text)
    }
}

/// The words of a name in snake, kebab or camel case.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lowercase = false;
    for letter in name.chars() {
        if after_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        after_lowercase = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|it| !it.is_empty()).map(Into::into).collect()
}

fn has(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| name == word)
}

fn looks_secret(text: &str) -> bool {
    let is_marked = |word: &str| {
        word.len() >= SHORTEST_MARKED_SECRET && SECRET_STARTS.iter().any(|it| word.starts_with(it))
    };
    let separates = |letter: char| !letter.is_ascii_alphanumeric();
    let mut words = text.split(|letter| separates(letter) && !matches!(letter, '_' | '-'));
    words.any(is_marked)
        || text.split(separates).any(is_random)
        || is_card_number(text)
        || introduces_secret(text)
        || text.split("://").skip(1).any(has_user_info)
        || text.contains("-----BEGIN")
}

fn is_random(run: &str) -> bool {
    // Two capitals, two digits and more of both make a bank account, which a policy should name.
    let is_account = matches!(
        run.as_bytes(),
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..]
    ) && run.len() <= 34
        && !run.contains(char::is_lowercase);
    run.len() >= SHORTEST_RANDOM_RUN
        && run.contains(char::is_alphabetic)
        && run.contains(char::is_numeric)
        && !is_account
}

fn is_card_number(text: &str) -> bool {
    let digits = text.replace([' ', '-'], "");
    (15..=16).contains(&digits.len())
        && digits.starts_with(['3', '4', '5', '6'])
        && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// As in `PGPASSWORD=…`, `?api_key=…`, `--token …` and `Bearer …`.
fn introduces_secret(text: &str) -> bool {
    let mut pieces = text.split_inclusive([' ', '=', ':']);
    pieces.any(|piece| {
        let is_followed = piece.ends_with([' ', '=', ':']);
        let lower = piece.to_lowercase();
        is_followed && (Role::of(piece) == Role::Secret || lower.contains("password"))
    })
}

fn has_user_info(after_scheme: &str) -> bool {
    let authority = after_scheme.split(['/', ' ']).next();
    authority.is_some_and(|it| it.contains('@'))
}
