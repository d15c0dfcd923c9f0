package com.example.shop;

import java.util.List;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** The endpoints. Jackson writes their results. */
@RestController
public class OrderController {
    private final OrderRepository repository;
    private final OrderService service;

    public OrderController(OrderRepository repository, OrderService service) {
        this.repository = repository;
        this.service = service;
    }

    @GetMapping("/orders/{id}")
    public Order order(@PathVariable int id) throws InterruptedException {
        List<OrderRepository.Item> items = repository.itemsOf(id);
        service.reserve();
        service.remember(id);
        return new Order(id, items, service.price(items), service.receipt(items).length());
    }

    /** Meets none of the planted problems, so that it can be benchmarked. */
    @GetMapping("/items/{id}")
    public List<OrderRepository.Item> items(@PathVariable int id) {
        return repository.itemsOf(id);
    }

    /** The response. */
    public record Order(int id, List<OrderRepository.Item> items, long price, int receiptLength) {}
}
