package com.example.shop;

import java.util.List;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Repository;

/** A hundred orders in H2. */
@Repository
public class OrderRepository {
    private final JdbcTemplate jdbc;

    public OrderRepository(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
        jdbc.execute("create table items as select x % 100 as order_id, 'SKU-' || x as code, x as cents"
                + " from system_range(1, 10000)");
        jdbc.execute("create index on items(order_id)");
    }

    public List<Item> itemsOf(int order) {
        return jdbc.query("select code, cents from items where order_id = ?",
                (row, index) -> new Item(row.getString(1), row.getLong(2)), order % 100);
    }

    /** A line of an order. */
    public record Item(String code, long cents) {}
}
