package jvmprof;

import java.nio.charset.StandardCharsets;
import java.util.concurrent.ConcurrentHashMap;

/** Passes ended spans to the agent, which knows each operation by an id. */
final class Operations {
    /** The kinds of span, with the agent's numbers. */
    static final int SPAN = 1;
    static final int TRACE_ROOT = 2;
    static final int TRACE_CHILD = 3;

    /** The agent merges the names beyond its own, lower limit. Past this one, an id is looked up each time. */
    private static final int MAX_CACHED = 2000;
    private static final ConcurrentHashMap<String, Integer> IDS = new ConcurrentHashMap<>();

    private Operations() {}

    /** Counts a span that ends now. {@code start} is from {@link System#nanoTime}, and either id may be null. */
    static void end(String name, int kind, long start, String traceId, String spanId) {
        try {
            Integer known = IDS.get(name);
            int id = known != null ? known : register(name);
            long duration = Agent.countSpan(id, start);
            if (duration >= 0) {
                Agent.recordSpan(id, kind, start, duration, encode(traceId, spanId));
            }
        } catch (UnsatisfiedLinkError stillLoading) {
            // The JVM links to an agent only once its first command has returned.
        }
    }

    private static int register(String name) {
        int id = Agent.operation(LabelWriter.fit(name).getBytes(StandardCharsets.UTF_8));
        if (IDS.size() < MAX_CACHED) {
            IDS.put(name, id);
        }
        return id;
    }

    private static byte[] encode(String traceId, String spanId) {
        if (traceId == null) {
            return null;
        }
        return (LabelWriter.fit(traceId) + '\0' + (spanId == null ? "" : spanId)).getBytes(StandardCharsets.UTF_8);
    }
}
