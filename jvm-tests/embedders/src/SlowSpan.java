package embedders;

import one.profiler.Span;

/** Has one span of 200 ms, and ends at once. */
public final class SlowSpan {
    private SlowSpan() {}

    public static void main(String[] args) throws InterruptedException {
        long start = Span.start();
        Thread.sleep(200);
        Span.end(start, "request");
    }
}
