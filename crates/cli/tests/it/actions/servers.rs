//! The policies for MCP servers.

use super::Project;

const DATABASE: &str = "shipped:read-only-database";

#[test]
fn a_folder_cannot_be_moved_with_a_secret_in_it() {
    Project::new().expect(
        "shipped:filesystem",
        r#"
        deny:no-secrets move_file {"source": "$ROOT/config", "destination": "$ROOT/docs/config"}
        hold:change-files move_file {"source": "$ROOT/src", "destination": "$ROOT/lib"}
        deny:no-secrets read_text_file {"path": "$ROOT/innocent.txt"}
        allow list_directory {"path": "$ROOT/config"}
        deny list_directory {"path": "$ROOT/outside"}
    "#,
    );
}

#[test]
fn every_path_and_word_of_a_git_tool_is_checked() {
    let project = Project::new();
    project.0.write("deploy/prod.key", "");
    project.expect(
        "shipped:git",
        r#"
        allow git_add {"repo_path": ".", "files": ["src", "config"]}
        allow git_add {"repo_path": "src", "files": ["../README.md"]}
        deny git_add {"repo_path": ".", "files": ["README.md", "../other/README.md"]}
        deny:no-secrets git_add {"repo_path": ".", "files": ["deploy"]}
        deny:no-secrets git_add {"repo_path": "src", "files": ["../.env"]}
        hold:stage-by-pattern git_add {"repo_path": ".", "files": [".e*"]}
        deny git_status {"repo_path": "../other"}
        deny:no-options git_show {"repo_path": ".", "revision": "--output=x.txt"}
    "#,
    );
}

#[test]
fn a_read_only_database_refuses_every_kind_of_write() {
    Project::new().expect(
        DATABASE,
        r#"
        deny ? WITH d AS (DELETE FROM t RETURNING id) SELECT * FROM d
        deny ? WITH d AS (SELECT 1) UPDATE t SET a = 1
        deny ? SELECT 1; DELETE FROM t
        deny ? SELECT 1; SELECT 2
        deny ? SELECT * INTO copy FROM t
        deny ? SELECT * FROM (SELECT * FROM t FOR UPDATE) AS locked
        deny ? EXPLAIN ANALYZE INSERT INTO t VALUES (1)
        deny ? SELECT nextval('ids')
        deny ? SELECT * FROM pg_read_file('/etc/hosts')
        deny ? SELECT * FROM t, LATERAL pg_sleep(9)
        deny ? SELECT a FROM t ORDER BY set_config('a', 'b', false)
        deny ? SELECT count(*) FILTER (WHERE pg_sleep(9) IS NULL) FROM t
        deny ? SELECT other.count(a) FROM t
        deny ? SELECT '\'; DELETE FROM t; --'
        deny ? SELECT 1 /* /* */ ; DELETE FROM t -- */
        deny ? COPY t TO PROGRAM 'id'
        deny ? SET ROLE admin
        deny ? DROP TABLE t
        deny ? SELEC 1
        deny ? ;
    "#,
    );
}

#[test]
fn a_function_called_as_a_field_is_found() {
    Project::new().expect(
        DATABASE,
        "
        deny ? SELECT ('/etc/hosts'::text).pg_read_file
        deny ? SELECT (1234).pg_terminate_backend
        deny ? SELECT ids[1].pg_terminate_backend FROM t
        deny ? SELECT p.pg_read_file FROM unnest(ARRAY['/etc/hosts']) p
        deny ? SELECT unnest.pg_sleep FROM unnest(ARRAY[9])
        deny ? SELECT g.pg_terminate_backend FROM t, LATERAL generate_series(1, 9) g
        deny ? SELECT g.pg_sleep FROM generate_series(1, 9) g, (SELECT 1 FROM unnest(a) g(pg_sleep)) s
        allow ? SELECT e.key, t.tags[1], g.n FROM t, jsonb_each(t.d) e, generate_series(1, 2) g(n)
    ",
    );
}

#[test]
fn looking_at_the_schema_and_settings_passes() {
    Project::new().expect(
        DATABASE,
        "
        allow ? SELECT relname, pg_size_pretty(pg_relation_size(oid)) FROM pg_class
        allow ? SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
        allow ? SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
        allow ? SHOW search_path
        deny ? SHOW search_path; DROP TABLE t
    ",
    );
}

#[test]
fn passwords_cannot_be_read_from_statistics_or_raw_storage() {
    Project::new().expect(
        DATABASE,
        "
        deny:no-column-samples ? SELECT histogram_bounds FROM pg_stats WHERE attname = 'rolpassword'
        deny:no-column-samples ? SELECT stavalues1 FROM PG_CATALOG.PG_STATISTIC
        deny:no-column-samples ? SELECT chunk_data FROM pg_toast.pg_toast_2619
        deny:no-credentials ? SELECT options FROM pg_hba_file_rules
        allow ? SELECT relname, n_live_tup FROM pg_stat_user_tables
    ",
    );
}

#[test]
fn a_denial_says_why_a_query_is_not_understood() {
    let answers = Project::new().check(DATABASE, [super::parse_call("? SELEC 1")]);
    assert_eq!(answers[0]["decision"], "deny");
    let reason = answers[0]["reason"].as_str().unwrap();
    assert!(reason.contains("cannot be parsed"), "{reason}");
}

#[test]
fn literals_comments_and_function_names_are_not_statements() {
    Project::new().expect(
        DATABASE,
        "
        allow ? SELECT replace(note,'a','b') FROM t WHERE note = 'please update; thanks'
        allow ? WITH recent AS (SELECT * FROM t) SELECT * FROM recent UNION ALL SELECT * FROM u;
        allow ? SELECT 1 -- ; DELETE FROM t
        allow ? select Count(*), date_trunc('day', at), rank() OVER (ORDER BY at) FROM t GROUP BY 2
        allow ? SELECT data->>'a', ceil(n), extract(year FROM at), trim(s) FROM t WHERE id = ANY($1)
        allow ? EXPLAIN ANALYZE SELECT * FROM generate_series(1, 3)
    ",
    );
}

#[test]
fn every_table_in_a_statement_is_found() {
    let project = Project::new();
    let policy = "version = 1
        include = ['read-only-database']
        rule = [{ id = 'orders', effect = 'deny', action = 'query', args.tables.some.none_of = ['orders'] }]";
    project.0.write("../orders.toml", policy);
    project.expect(
        "../orders.toml",
        r#"
        allow ? SELECT * FROM ORDERS o JOIN "orders" p ON o.id = p.id
        allow ? WITH payroll AS (SELECT * FROM orders), b AS (SELECT * FROM payroll) SELECT * FROM b
        allow ? WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT * FROM n
        deny:orders ? SELECT * FROM orders, payroll
        deny:orders ? SELECT (SELECT max(pay) FROM payroll) FROM orders
        deny:orders ? SELECT id FROM orders EXCEPT SELECT id FROM payroll
        deny:orders ? SELECT * FROM orders UNION TABLE payroll
        deny:orders ? SELECT * FROM orders LIMIT (SELECT count(*) FROM payroll)
        deny:orders ? SELECT * FROM "ORDERS"
        deny:orders ? SELECT * FROM hr.orders
        deny:orders ? WITH payroll AS (SELECT * FROM payroll) SELECT * FROM payroll
        deny:orders ? WITH a AS (SELECT * FROM payroll), payroll AS (SELECT 1) SELECT * FROM a
        deny:orders ? SELECT * FROM (WITH payroll AS (SELECT 1) SELECT * FROM payroll) a, payroll
        deny:orders ? WITH "PAYROLL" AS (SELECT 1) SELECT * FROM PAYROLL
        deny ? SELECT * FROM (TABLE payroll) AS p
        deny ? SELECT * FROM ONLY payroll
        deny ? WITH "only" AS (SELECT 1) SELECT * FROM ONLY payroll
        deny ? WITH "table" AS (SELECT 1) SELECT * FROM (TABLE payroll) AS p
    "#,
    );
}
