import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;

/** Fills, changes and queries an H2 database in memory. The result is a digest of the answers. */
public final class SoakH2 {
    private static final int ORDERS = 3000;

    public static void main(String[] args) throws Exception {
        Soak.repeat(() -> {
            try (Connection database = DriverManager.getConnection("jdbc:h2:mem:");
                    Statement sql = database.createStatement()) {
                sql.execute("create table customer(id int primary key, name varchar(20))"
                        + " as select x, 'name' || mod(x * 7, 40) from system_range(0, 199)");
                sql.execute("create table sale(id int primary key, customer int references customer, cents bigint)");
                fill(database);
                sql.execute("update sale set cents = cents * 3 + id where mod(id, 5) = 0");
                sql.execute("delete from sale where mod(cents, 11) = 0");
                return digest(sql.executeQuery("select name, count(*), sum(cents), max(cents) from sale"
                        + " join customer on customer.id = sale.customer group by name order by name"));
            }
        });
    }

    private static void fill(Connection database) throws SQLException {
        try (PreparedStatement insert = database.prepareStatement("insert into sale values(?, ?, ?)")) {
            for (int id = 0; id < ORDERS; id++) {
                insert.setInt(1, id);
                insert.setInt(2, id * 31 % 200);
                insert.setLong(3, Soak.mix(1, id) & 0xFFFF);
                insert.executeUpdate();
            }
        }
    }

    private static long digest(ResultSet rows) throws SQLException {
        long digest = 0;
        while (rows.next()) {
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                digest = Soak.mix(digest, rows.getString(column).hashCode());
            }
        }
        return digest;
    }
}
