//! The PostgreSQL role for workers, which run hostile code and so get few rights.

use anyhow::{Context, ensure};
use sea_orm::{ConnectionTrait, sqlx};

use crate::Store;

/// What a worker may do: take jobs, send back observations, report its status, and check the schema's version.
const GRANTS: [&str; 8] = [
    "USAGE ON SCHEMA public, apalis",
    "SELECT ON apalis.jobs, seaql_migrations, pi_versions",
    // Not `job`, so that one worker cannot change what another runs.
    "UPDATE (status, attempts, last_result, lock_at, lock_by, done_at) ON apalis.jobs",
    "SELECT, INSERT, UPDATE ON apalis.workers",
    "INSERT (probe_id, message) ON results",
    "SELECT, INSERT, UPDATE, DELETE ON probe_workers",
    "EXECUTE ON FUNCTION apalis.get_jobs",
    "USAGE ON SEQUENCE results_id_seq",
];

impl Store {
    /// False under a worker's role.
    pub async fn may_write(&self) -> anyhow::Result<bool> {
        if !self.is_postgres() {
            return Ok(true);
        }
        let query = sqlx::query_scalar("SELECT has_table_privilege('reports', 'INSERT')");
        Ok(query.fetch_one(self.db().get_postgres_connection_pool()).await?)
    }

    /// Gives an existing role a worker's rights, and takes away any others that it has on the catalog's tables.
    pub async fn grant_worker(&self, role: &str) -> anyhow::Result<()> {
        ensure!(self.is_postgres(), "roles exist on PostgreSQL only; set PIPROBE_DATABASE_URL");
        let pool = self.db().get_postgres_connection_pool();
        let found =
            "SELECT quote_ident(rolname), pg_has_role(oid, current_user, 'MEMBER') FROM pg_roles WHERE rolname = $1";
        let found: Option<(String, bool)> = sqlx::query_as(found).bind(role).fetch_optional(pool).await?;
        let (quoted, is_owner) =
            found.with_context(|| format!("there is no role {role:?}; create it with createuser"))?;
        ensure!(!is_owner, "{role:?} has all the rights of the catalog's owner; give workers a role of their own");
        let tx = self.begin().await?;
        tx.execute_unprepared(&format!("REVOKE ALL ON ALL TABLES IN SCHEMA public, apalis FROM {quoted}")).await?;
        for grant in GRANTS {
            tx.execute_unprepared(&format!("GRANT {grant} TO {quoted}")).await?;
        }
        Ok(tx.commit().await?)
    }
}
