//! The store's SQL and values, as PostgreSQL takes them.

use std::borrow::Cow;
use std::error::Error;

use tokio_postgres::types::private::BytesMut;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::failed;
use crate::value::{Cells, Value};
use crate::{Result, StoreError};

/// Turns `?` and `?2` into `$1` and `$2`.
pub(super) fn statement(sql: &str) -> String {
    let mut pieces = sql.split('?');
    let mut statement = pieces.next().unwrap_or_default().to_owned();
    for (number, piece) in (1..).zip(pieces) {
        statement.push('$');
        if !piece.starts_with(|next: char| next.is_ascii_digit()) {
            statement.push_str(&number.to_string());
        }
        statement.push_str(piece);
    }
    statement
}

/// Turns SQLite's types into PostgreSQL's. Text sorts by its bytes in both.
pub(super) fn script(sql: &str) -> String {
    [
        (" STRICT, WITHOUT ROWID", ""),
        (" STRICT", ""),
        (" INTEGER", " BIGINT"),
        (" BLOB", " BYTEA"),
        (" TEXT", " TEXT COLLATE \"C\""),
    ]
    .iter()
    .fold(sql.into(), |sql: String, (theirs, ours)| {
        sql.replace(theirs, ours)
    })
}

/// PostgreSQL's text cannot hold NUL, which an agent can put in a name.
fn escape(text: &str) -> Cow<'_, str> {
    if text.contains(['\0', '\x01']) {
        text.replace('\x01', "\x01\x03")
            .replace('\0', "\x01\x02")
            .into()
    } else {
        text.into()
    }
}

fn unescape(text: &str) -> Cow<'_, str> {
    if text.contains('\x01') {
        text.replace("\x01\x02", "\0")
            .replace("\x01\x03", "\x01")
            .into()
    } else {
        text.into()
    }
}

impl Value<'_> {
    pub(super) fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Integer(number) => Value::Integer(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }
}

impl ToSql for Value<'_> {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) if *kind == Type::INT4 => {
                i32::try_from(*number)?.to_sql(kind, out)
            }
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => escape(text).to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl Cells for tokio_postgres::Row {
    fn width(&self) -> usize {
        self.len()
    }

    fn cell(&self, column: usize) -> Result<Value<'_>> {
        let kind = self
            .columns()
            .get(column)
            .ok_or_else(|| StoreError::damaged("a column is missing"))?
            .type_();
        let value = match *kind {
            Type::INT4 => self
                .try_get(column)
                .map(|it: Option<i32>| it.map(|it| Value::Integer(it.into()))),
            Type::INT8 => self
                .try_get(column)
                .map(|it: Option<i64>| it.map(Value::Integer)),
            Type::BYTEA => self
                .try_get(column)
                .map(|it: Option<&[u8]>| it.map(|it| Value::Bytes(it.into()))),
            _ => self
                .try_get(column)
                .map(|it: Option<&str>| it.map(|it| Value::Text(unescape(it)))),
        };
        Ok(value.map_err(failed)?.unwrap_or(Value::Null))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_as_it_went_in() {
        for text in [
            "a",
            "\0",
            "\x01",
            "\x01\x02",
            "\x01\x03\0\x02",
            "\0\x03\x01\x01",
        ] {
            assert!(!escape(text).contains('\0'));
            assert_eq!(unescape(&escape(text)), text);
        }
    }
}
