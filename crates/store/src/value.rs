//! The values that go into statements and come out of rows.

use std::borrow::Cow;

use crate::{Result, StoreError};

/// One of the kinds of value that both back ends have.
#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

/// What can stand for one `?`.
pub(crate) trait Param {
    fn value(&self) -> Value<'_>;
}

/// What can be read from one column.
pub(crate) trait Column: Sized {
    fn read(value: Value<'_>) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Param for $integer {
            /// No stored number is near the limit, so a larger one compares as the limit does.
            fn value(&self) -> Value<'_> {
                Value::Integer(i64::try_from(*self).unwrap_or(i64::MAX))
            }
        }

        impl Column for $integer {
            fn read(value: Value<'_>) -> Option<Self> {
                let Value::Integer(number) = value else { return None };
                number.try_into().ok()
            }
        }
    )*};
}
integers!(i64, u64, u32, usize);

impl Param for str {
    fn value(&self) -> Value<'_> {
        Value::Text(self.into())
    }
}

impl Param for String {
    fn value(&self) -> Value<'_> {
        self.as_str().value()
    }
}

impl Param for [u8] {
    fn value(&self) -> Value<'_> {
        Value::Bytes(self.into())
    }
}

impl Param for Vec<u8> {
    fn value(&self) -> Value<'_> {
        self.as_slice().value()
    }
}

impl<const N: usize> Param for [u8; N] {
    fn value(&self) -> Value<'_> {
        self.as_slice().value()
    }
}

impl<T: Param> Param for Option<T> {
    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::value)
    }
}

impl<T: Param + ?Sized> Param for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl Column for String {
    fn read(value: Value<'_>) -> Option<Self> {
        let Value::Text(text) = value else {
            return None;
        };
        Some(text.into_owned())
    }
}

impl Column for Vec<u8> {
    fn read(value: Value<'_>) -> Option<Self> {
        let Value::Bytes(bytes) = value else {
            return None;
        };
        Some(bytes.into_owned())
    }
}

impl<const N: usize> Column for [u8; N] {
    fn read(value: Value<'_>) -> Option<Self> {
        let Value::Bytes(bytes) = value else {
            return None;
        };
        bytes.as_ref().try_into().ok()
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value<'_>) -> Option<Self> {
        if matches!(value, Value::Null) {
            Some(None)
        } else {
            T::read(value).map(Some)
        }
    }
}

/// All of a statement's parameters: a tuple, or an array of one type.
pub(crate) trait Params {
    fn values(&self) -> Vec<Value<'_>>;
}

impl<T: Param, const N: usize> Params for [T; N] {
    fn values(&self) -> Vec<Value<'_>> {
        self.iter().map(T::value).collect()
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: Param),*> Params for ($($type,)*) {
            fn values(&self) -> Vec<Value<'_>> {
                vec![$(self.$index.value()),*]
            }
        }
    )*};
}
tuples! {
    ()
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
}

/// A back end's row.
pub(crate) trait Cells {
    fn width(&self) -> usize;
    fn cell(&self, column: usize) -> Result<Value<'_>>;
}

/// One row of a result.
pub(crate) type Row<'a> = dyn Cells + 'a;

impl Row<'_> {
    pub fn get<T: Column>(&self, column: usize) -> Result<T> {
        T::read(self.cell(column)?)
            .ok_or_else(|| StoreError::damaged("a column holds the wrong kind of value"))
    }
}
