// Keeps a connection open across a widening, for t/widen/runbook.pl.  The
// argument is the manual's code.

const pg = require("pg");

const NAMED = { name: "named", text: "SELECT id FROM orders" };

async function show(label, client, query) {
  const answer = await client.query(query).then(
    (result) => JSON.stringify(result.rows[0].id),
    (error) => error.code,
  );
  console.log(label, answer);
}

async function main() {
  const client = new pg.Client();

  await client.connect();
  await show("before", client, NAMED);
  await client.query("SELECT seqlocal.widen('orders_id_seq')");
  await show("after", client, NAMED.text);
  await show("named", client, NAMED);
  await show("named", client, NAMED);
  new Function("pg", process.argv[2])(pg);
  await show("parsed", client, NAMED.text);
  await client.end();
}

main();
