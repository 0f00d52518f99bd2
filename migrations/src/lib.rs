//! Database migrations, the same for SQLite and PostgreSQL. They only go forward.

mod m0001_packages;
mod m0002_reports;
mod m0003_crawl;
mod m0004_subscriptions;

pub use sea_orm_migration::MigratorTrait;
use sea_orm_migration::prelude::*;
use sea_orm_migration::schema::big_integer;

pub struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![
            Box::new(m0001_packages::Migration),
            Box::new(m0002_reports::Migration),
            Box::new(m0003_crawl::Migration),
            Box::new(m0004_subscriptions::Migration),
        ]
    }
}

/// A table whose rows are deleted with the row of `parent` that `column` names.
fn child_table(name: &'static str, column: &'static str, parent: &'static str) -> TableCreateStatement {
    Table::create()
        .table(name)
        .col(big_integer(column))
        .foreign_key(ForeignKey::create().from(name, column).to(parent, "id").on_delete(ForeignKeyAction::Cascade))
        .take()
}

fn index(table: &'static str, columns: &[&'static str]) -> IndexCreateStatement {
    let mut index = Index::create().name(format!("{table}_by_{}", columns.join("_"))).table(table).take();
    for column in columns {
        index.col(*column);
    }
    index
}

/// The names of the migrations that a database has had. Writes nothing.
pub async fn applied(db: &sea_orm::DatabaseConnection) -> Result<Vec<String>, DbErr> {
    use sea_orm::EntityTrait;
    if !SchemaManager::new(db).has_table("seaql_migrations").await? {
        return Ok(Vec::new());
    }
    let rows = sea_orm_migration::seaql_migrations::Entity::find().all(db).await?;
    Ok(rows.into_iter().map(|row| row.version).collect())
}
