// Uses a table through JDBC, and prints what t/dropin/clients.pl checks.

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

public class JdbcClient {
	private static Connection connect() throws SQLException {
		String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/"
				+ System.getenv("PGDATABASE");

		return DriverManager.getConnection(url, System.getenv("PGUSER"),
				System.getenv("PGPASSWORD"));
	}

	private static long first(ResultSet rows) throws SQLException {
		rows.next();
		return rows.getLong(1);
	}

	private static long insertOne(PreparedStatement insert, int n) throws SQLException {
		insert.setInt(1, n);
		insert.executeUpdate();
		return first(insert.getGeneratedKeys());
	}

	// Returns how many rows got their own number as their key.
	private static int insertBatch(PreparedStatement insert, int from, int to)
			throws SQLException {
		for (int n = from; n <= to; n++) {
			insert.setInt(1, n);
			insert.addBatch();
		}
		insert.executeBatch();

		ResultSet keys = insert.getGeneratedKeys();
		int matches = 0;
		for (int n = from; keys.next(); n++) {
			matches += keys.getLong(1) == n ? 1 : 0;
		}
		return matches;
	}

	public static void main(String[] arguments) throws SQLException {
		try (Connection app = connect(); Connection other = connect()) {
			Statement admin = other.createStatement();
			PreparedStatement insert = app.prepareStatement(
					"INSERT INTO item (n) VALUES (?)", new String[] {"id"});

			System.out.println("insert " + insertOne(insert, 1));
			System.out.println("bulk " + insertBatch(insert, 2, 2000));

			insertOne(insert, 2001);
			System.out.println("fetch " + first(app.createStatement().executeQuery(
					"SELECT currval(pg_get_serial_sequence('item', 'id'))")));
			System.out.println("position "
					+ first(admin.executeQuery("SELECT last_value FROM item_id_seq")));

			admin.execute("INSERT INTO item VALUES (9000, 0)");
			admin.execute("SELECT setval('item_id_seq', max(id)) FROM item");
			System.out.println("load " + insertOne(insert, 0));

			admin.execute("DELETE FROM item");
			admin.execute("ALTER SEQUENCE item_id_seq RESTART");
			System.out.println("reset " + insertOne(insert, 0));
		}
	}
}
