package com.example.quotes;

import java.lang.management.ManagementFactory;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import kotlin.Unit;
import kotlinx.coroutines.BuildersKt;
import kotlinx.coroutines.CoroutineStart;
import kotlinx.coroutines.Dispatchers;
import kotlinx.coroutines.GlobalScope;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** Each request computes on its own thread, and then on one thread of each other kind. It knows of no tracer. */
@RestController
public class QuoteController {
    private static volatile long sink;

    private final ExecutorService pool = Executors.newFixedThreadPool(2);
    private final ExecutorService virtualThreads;

    /** The service is compiled for Java 17, which has no virtual threads. */
    public QuoteController() throws ReflectiveOperationException {
        virtualThreads = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    }

    /** One quote in 20 is slow, on the pool's thread. */
    @GetMapping("/quotes/{id}")
    public String quote(@PathVariable("id") int id) throws Exception {
        inRequest();
        pool.submit(() -> inPool(id)).get();
        CompletableFuture.runAsync(QuoteController::inFuture).get();
        virtualThreads.submit(QuoteController::inVirtualThread).get();
        CompletableFuture<Void> done = new CompletableFuture<>();
        BuildersKt.launch(GlobalScope.INSTANCE, Dispatchers.getDefault(), CoroutineStart.DEFAULT, (scope, next) -> {
            inCoroutine();
            done.complete(null);
            return Unit.INSTANCE;
        });
        done.get();
        return "quoted";
    }

    private static void inRequest() {
        compute();
    }

    private static void inPool(int id) {
        compute();
        if (id % 20 == 19) {
            reprice();
        }
    }

    private static void reprice() {
        long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + 300_000_000;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            long x = sink;
            for (int i = 0; i < 500_000; i++) {
                x = x * 33 + (x >>> 9);
            }
            sink = x;
        }
    }

    private static void inFuture() {
        compute();
    }

    private static void inVirtualThread() {
        compute();
    }

    private static void inCoroutine() {
        compute();
    }

    private static void compute() {
        long x = sink;
        for (int i = 0; i < 2_000_000; i++) {
            x = x * 31 + (x >>> 7);
        }
        sink = x;
    }
}
