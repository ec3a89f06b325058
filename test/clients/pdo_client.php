<?php
// Uses a table through PDO, and prints what t/dropin/clients.pl checks.

declare(strict_types=1);

function connect(): PDO
{
	return new PDO('pgsql:', options: [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION]);
}

$app = connect();
$admin = connect();
$insert = $app->prepare('INSERT INTO item (n) VALUES (?)');

// Without a name, lastInsertId calls lastval; with one, currval.
$insert->execute([1]);
echo 'insert ', $app->lastInsertId(), "\n";

$matches = 0;
$app->beginTransaction();
foreach (range(2, 1000) as $n) {
	$insert->execute([$n]);
	$matches += (int) ($app->lastInsertId() === "$n");
}
$app->commit();
$app->pgsqlCopyFromArray('item', array_map('strval', range(1001, 2000)), fields: 'n');
$matches += $app->query('SELECT count(*) FROM item WHERE id = n AND n > 1000')->fetchColumn();
echo "bulk $matches\n";

$insert->execute([2001]);
echo 'fetch ', $app->lastInsertId('item_id_seq'), "\n";
echo 'position ', $admin->query('SELECT last_value FROM item_id_seq')->fetchColumn(), "\n";

$admin->exec('INSERT INTO item VALUES (9000, 0)');
$admin->exec("SELECT setval(pg_get_serial_sequence('item', 'id'), max(id)) FROM item");
$insert->execute([0]);
echo 'load ', $app->lastInsertId(), "\n";

$admin->exec('DELETE FROM item');
$admin->exec("SELECT setval('item_id_seq', 1, false)");
$insert->execute([0]);
echo 'reset ', $app->lastInsertId('item_id_seq'), "\n";
