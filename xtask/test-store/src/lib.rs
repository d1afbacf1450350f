//! Stores for tests. One suite runs against both back ends: on SQLite by default, and on the server
//! that [`SERVER_VARIABLE`] names when `cargo xtask fleet-test` runs it again.

mod relay;
mod server;

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use postgres::{Client, NoTls};
pub use relay::Relay;
pub use server::Server;

/// The environment variable with the URL of the tests' server.
pub const SERVER_VARIABLE: &str = "PORTCULLIS_TEST_POSTGRES";

/// Whether this run is against PostgreSQL.
pub fn is_postgres() -> bool {
    std::env::var_os(SERVER_VARIABLE).is_some()
}

/// The URL of a new, empty store on the tests' server.
pub fn empty() -> Result<String> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let server =
        std::env::var(SERVER_VARIABLE).context("run this test with `cargo xtask fleet-test`")?;
    let schema = format!(
        "test_{}_{}",
        std::process::id(),
        MADE.fetch_add(1, Ordering::Relaxed)
    );
    Client::connect(&server, NoTls)?.batch_execute(&format!(
        "DROP SCHEMA IF EXISTS {schema} CASCADE; CREATE SCHEMA {schema}"
    ))?;
    Ok(format!("{server}?options=-csearch_path%3D{schema}"))
}

/// Gives a new home the kind of store that this run is against.
pub fn prepare(home: &Path) -> Result<()> {
    if is_postgres() {
        configure(home, &empty()?)
    } else {
        Ok(())
    }
}

/// Points a home at a PostgreSQL store.
pub fn configure(home: &Path, url: &str) -> Result<()> {
    fs::create_dir_all(home)?;
    Ok(fs::write(
        home.join("config.toml"),
        format!("store = '{url}'\n"),
    )?)
}

/// A store as someone has it who can write to it, and has no key.
pub enum Database {
    /// A home's file.
    Sqlite(rusqlite::Connection),
    /// A connection to the server.
    Postgres(Box<Client>),
}

impl Database {
    /// The store of a home, given the URL in its configuration.
    pub fn of(home: &Path, url: Option<&str>) -> Result<Self> {
        match url {
            Some(url) => Self::at(url),
            None => Ok(Self::Sqlite(rusqlite::Connection::open(
                home.join("portcullis.db"),
            )?)),
        }
    }

    /// The PostgreSQL database at a URL.
    pub fn at(url: &str) -> Result<Self> {
        Ok(Self::Postgres(Client::connect(url, NoTls)?.into()))
    }

    /// Runs statements that both back ends take.
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.either(sql, sql)
    }

    /// Runs the statements for this kind of store.
    pub fn either(&mut self, sqlite: &str, postgres: &str) -> Result<()> {
        match self {
            Self::Sqlite(connection) => Ok(connection.execute_batch(sqlite)?),
            Self::Postgres(client) => Ok(client.batch_execute(postgres)?),
        }
    }

    /// The one integer that a query gives.
    pub fn number(&mut self, sql: &str) -> Result<i64> {
        match self {
            Self::Sqlite(connection) => Ok(connection.query_row(sql, (), |row| row.get(0))?),
            Self::Postgres(client) => Ok(client.query_one(sql, &[])?.try_get(0)?),
        }
    }

    /// Replaces a text in one column of bytes of the receipts that `condition` picks.
    pub fn edit_receipts(
        &mut self,
        column: &str,
        from: &str,
        to: &str,
        condition: &str,
    ) -> Result<()> {
        let update = |value| format!("UPDATE receipts SET {column} = {value} WHERE {condition}");
        self.either(
            &update(format!(
                "CAST(replace(CAST({column} AS TEXT), '{from}', '{to}') AS BLOB)"
            )),
            &update(format!(
                "convert_to(replace(convert_from({column}, 'UTF8'), '{from}', '{to}'), 'UTF8')"
            )),
        )
    }

    /// Makes every insert into a table fail, as on a full disk.
    pub fn break_table(&mut self, table: &str) -> Result<()> {
        self.either(
            &format!("CREATE TRIGGER fault BEFORE INSERT ON {table} BEGIN SELECT raise(FAIL, 'disk is full'); END"),
            &format!("ALTER TABLE {table} ADD CONSTRAINT fault CHECK (false) NOT VALID"),
        )
    }

    /// Undoes [`Self::break_table`].
    pub fn mend_table(&mut self, table: &str) -> Result<()> {
        self.either(
            "DROP TRIGGER fault",
            &format!("ALTER TABLE {table} DROP CONSTRAINT fault"),
        )
    }

    /// Keeps every gate from writing, until this is dropped.
    pub fn lock(&mut self) -> Result<()> {
        self.either(
            "BEGIN IMMEDIATE",
            "BEGIN; LOCK TABLE receipts IN EXCLUSIVE MODE",
        )
    }
}
