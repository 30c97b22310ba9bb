"""PostgreSQL, Debezium, Kafka and a worker, all real. The table itself is the oracle."""

import json
import random
import signal

from tests.postgres import capture

TABLE = """
create table items(
    id numeric(12) primary key, sku text not null unique, title text, kind text, price numeric(8,2),
    made date, body text, tags text[], nums int[], us uuid[]
);
alter table items alter body set storage external, alter tags set storage external,
    alter nums set storage external, alter us set storage external;
create publication everything for all tables;
"""
FIELDS = {"title": "text", "price": "number", "made": "date", "body": "text"}
FIELDS |= dict.fromkeys(("tags", "nums", "us"), "list")
FLATTENING = {
    "transforms": "flat",
    "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.flat.add.fields": "source.ts_us,source.lsn",
}
WITHOUT_SCHEMA = {"id": "sku", "fields": {"price": {"scale": 2}}}
FORMS = {  # the connector's settings, the source's, and the rows that it should hold
    "schemas": ({"converter.schemas.enable": "true"}, {}, "true"),
    "plain": ({}, WITHOUT_SCHEMA | {"where": {"tags": "even"}}, "'even' = any(tags)"),
    "flat": (FLATTENING, WITHOUT_SCHEMA, "true"),
}


def statements(rng, count, names):
    """Every large column is stored apart, so that an update leaves it out."""

    def large(column, n):
        return {
            "body": f"repeat('body{n} ', 400)",
            "tags": f"array['{('even', 'odd')[n % 2]}'] || array_fill('t{n}'::text, array[300])",
            "nums": f"array(select generate_series({n}, {n} + 600))",
            "us": f"array(select md5(g::text)::uuid from generate_series({n}, {n} + 140) g)",
        }[column]

    for n in (next(names) for _ in range(count)):
        one = f"where id = (select id from items order by md5(sku || {n}) limit 1)"
        column = rng.choice(("body", "nums", "us"))
        values = ", ".join(large(name, n) for name in ("body", "tags", "nums", "us"))
        insert = f"""insert into items values
            ({n}, 'K-{n}', 'item {n}', 'a', {n} / 7.0, date '1960-01-01' + {n} * 9, {values})"""
        yield (
            rng.choice(
                [
                    *[insert] * 4,
                    f"update items set title = 'title {n}', price = null {one}",
                    f"update items set {column} = {rng.choice((large(column, n), 'null'))} {one}",
                    f"update items set sku = 'K-{n}' {one}",
                    f"update items set id = {n} {one}",
                    f"update items set id = {n}, sku = 'K-{n}', title = 'moved {n}' {one}",
                    f"with gone as (delete from items {one} returning sku) "
                    + insert.replace("values", "select").replace(f"({n}, 'K-{n}'", f"{n}, sku")[:-1]
                    + " from gone",
                    f"delete from items {one}",
                ]
            )
            + ";"
        )


def rows_of(database, form):
    _, source, condition = FORMS[form]
    columns = "title, price, made, body, tags, nums::text[], us"
    query = f"select {source.get('id', 'id')}::text as id, {columns} from items where {condition}"
    rows = map(json.loads, database.run(f"select row_to_json(r) from ({query}) r").splitlines())
    return {row.pop("id"): {k: v for k, v in row.items() if v is not None} for row in rows}


def records_of(rig, form):
    entities = rig.table(f"{form}.entities").values()
    return {member["id"]: entity["record"] for entity in entities for member in entity["members"]}


def test_records_equal_the_table(rig, database):
    rng, names = random.Random(16), iter(range(1, 10**6))
    database.run(TABLE + "\n".join(statements(rng, 30, names)))  # for the snapshot
    sources, files = {}, []
    for form, (connector, source, _) in FORMS.items():
        rig.create(f"{form}.public.items", 3)
        topic = rig.topic(f"{form}.public.items")
        sources[form] = source | {"topic": topic, "format": "debezium", "to": form, "unique": True}
        settings = {
            "name": form,
            "bootstrap.servers": rig.address,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "publication.name": "everything",
            "slot.name": form,
            "topic.prefix": rig.topic(form),
            "database.hostname": "127.0.0.1",
            "database.port": database.port,
            "database.user": "postgres",
            "database.dbname": "postgres",
            "skipped.operations": "none",
            "converter.schemas.enable": "false",
        }
        files.append(rig.folder / f"{form}.properties")
        files[-1].write_text("".join(f"{k}={v}\n" for k, v in (settings | connector).items()))
    capture(rig, *files)
    rig.pipeline(sources, {form: {"type": "entities", "fields": FIELDS} for form in FORMS})
    worker = rig.start()

    def check(*forms):
        for form in forms:
            rows = rows_of(database, form)
            assert rows
            try:
                rig.wait(lambda: records_of(rig, form) == rows, 60, 0.5)  # noqa: B023
            except TimeoutError:
                assert records_of(rig, form) == rows, form

    rig.wait(lambda: worker.ready and records_of(rig, "flat"))
    check(*FORMS)
    database.run("\n".join(statements(rng, 150, names)))
    check(*FORMS)
    worker.end(signal.SIGKILL)  # so that it meets the partitions' backlogs in any order
    before, after = ("\n".join(statements(rng, count, names)) for count in (60, 80))
    database.run(f"{before} begin; truncate items; {after} commit;")
    database.run("\n".join(statements(rng, 60, names)))
    rig.start()
    check("schemas", "plain")  # flattening drops a truncate
    assert rig.read("dead-letters") == []
