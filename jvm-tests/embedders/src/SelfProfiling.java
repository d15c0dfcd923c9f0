package embedders;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import one.profiler.AsyncProfiler;
import one.profiler.Counter;
import one.profiler.Span;

/**
 * Profiles itself through async-profiler's classes. The first argument is the library's path, unless the JVM has the agent.
 * With a second argument, it only records spans.
 */
public final class SelfProfiling {
    private static volatile long sink;

    private SelfProfiling() {}

    public static void main(String[] args) throws Exception {
        AsyncProfiler profiler = AsyncProfiler.getInstance(args.length > 0 ? args[0] : null);
        if (args.length < 2) {
            giveCommands(profiler);
        }
        recordSpans(profiler);
    }

    private static void giveCommands(AsyncProfiler profiler) throws IOException {
        System.out.println("version " + profiler.getVersion());
        try {
            profiler.execute("start,intervall=1ms");
        } catch (IllegalArgumentException refusal) {
            System.out.println(refusal);
        }
        try {
            profiler.stop();
        } catch (IllegalStateException refusal) {
            System.out.println(refusal);
        }

        profiler.start("cpu", 1_000_000);
        first();
        profiler.stop();
        unprofiled();
        profiler.resume("cpu", 1_000_000);
        second();
        profiler.stop();
        System.out.println("samples=" + profiler.getSamples());
        Files.write(Paths.get("cpu.collapsed"), profiler.dumpCollapsed(Counter.SAMPLES).getBytes("UTF-8"));

        profiler.execute("start,event=wall,interval=1ms,filter,threads,file=wall.collapsed");
        profiler.addThread(Thread.currentThread());
        first();
        profiler.removeThread(Thread.currentThread());
        unprofiled();
        profiler.execute("stop");
    }

    private static void recordSpans(AsyncProfiler profiler) throws IOException {
        Span.end(Span.start(), "too early");
        profiler.execute("start,interval=1ms,file=spans.jfr");
        for (int i = 0; i < 3; i++) {
            long start = Span.start();
            first();
            Span.endIfProfiled(start, "request");
        }
        unprofiled();
        profiler.execute("dump,jfr");
        Span.end(Span.start(), "brief");
        profiler.execute("stop");
        Span.end(Span.start(), "too late");
    }

    static void first() {
        compute();
    }

    static void second() {
        compute();
    }

    static void unprofiled() {
        compute();
    }

    private static void compute() {
        for (long end = System.nanoTime() + 100_000_000; System.nanoTime() < end; ) {
            sink++;
        }
    }
}
