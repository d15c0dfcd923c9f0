package com.example.shop;

import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.regex.Pattern;
import org.springframework.stereotype.Service;
import org.springframework.transaction.annotation.Transactional;

/** Each method has one planted problem. The transaction puts a proxy in front of all of them. */
@Service
public class OrderService {
    private static final Pattern DISCOUNTED = Pattern.compile(".*.*.*.*SALE");

    private final Queue<byte[]> history = new ConcurrentLinkedQueue<>();

    /** Wastes CPU time in a regular expression that backtracks. */
    @Transactional
    public long price(List<OrderRepository.Item> items) {
        long cents = 0;
        for (OrderRepository.Item item : items) {
            boolean isDiscounted = DISCOUNTED.matcher(item.code() + "-standard").matches();
            cents += isDiscounted ? item.cents() / 2 : item.cents();
        }
        return cents;
    }

    /** Allocates in proportion to the square of the text's length. */
    public String receipt(List<OrderRepository.Item> items) {
        String text = "";
        for (OrderRepository.Item item : items) {
            text = text.concat(item.code()).concat(" ".repeat(100));
        }
        return text;
    }

    /** Waits while it holds a lock. */
    public synchronized void reserve() throws InterruptedException {
        Thread.sleep(20);
    }

    /** Leaks. */
    public void remember(int order) {
        history.add(new byte[64_000 + order % 100]);
    }
}
