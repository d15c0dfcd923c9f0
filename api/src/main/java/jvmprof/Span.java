package jvmprof;

/**
 * One call of an operation, such as a request or a job, for {@code jvmprof slow} to explain.
 *
 * <pre>
 * try (Span span = Span.open("checkout")) {
 *     handle(request);
 * }
 * </pre>
 *
 * <p>Close a span on the thread that has opened it. Spans may nest. With no agent, or with a null name, this does
 * nothing. It never throws, and a name of over 200 characters is cut.
 */
public final class Span implements AutoCloseable {
    private final String traceId;
    private final long start;
    /** This is null once the span is closed. */
    private String name;

    private Span(String name, String traceId) {
        this.name = Agent.present ? name : null;
        this.traceId = traceId;
        start = this.name == null ? 0 : System.nanoTime();
    }

    /** Opens a span. All spans of one name are calls of the same operation, so keep ids out of the name. */
    public static Span open(String name) {
        return new Span(name, null);
    }

    /**
     * Opens a span with an id, which is shown if the call is slow. The work of other threads counts for this call while
     * they have the {@linkplain Labels label} {@code trace_id} with the same value.
     */
    public static Span open(String name, String traceId) {
        return new Span(name, traceId);
    }

    /** Ends the span. Further calls do nothing. */
    @Override
    public void close() {
        String closing = name;
        name = null;
        if (closing != null) {
            Operations.end(closing, Operations.SPAN, start, traceId, null);
        }
    }
}
