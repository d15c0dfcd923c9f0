package jvmprof;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * Labels on the current thread, which go with each sample taken there until they are closed.
 *
 * <pre>
 * try (Labels labels = Labels.set("endpoint", "/orders")) {
 *     handle(request);
 * }
 * </pre>
 *
 * <p>Scopes nest, and an inner value hides an outer one of the same key. With no agent this does nothing. It never
 * throws: a null key or value leaves that label out, and one of over 200 characters is cut.
 */
public final class Labels implements AutoCloseable {
    private static final Labels NONE = new Labels(null, null, null, LabelWriter.NO_LABELS);
    private static final ThreadLocal<Object[]> STATES = new ThreadLocal<>();

    private final Thread thread;
    /** The thread's state, which holds its innermost scope and is the lock for changing that. */
    private final Object[] state;
    private final Labels outer;
    /** Keys and values in turn, with those of the outer scopes. */
    private final String[] pairs;
    private boolean closed;

    private Labels(Thread thread, Object[] state, Labels outer, String[] pairs) {
        this.thread = thread;
        this.state = state;
        this.outer = outer;
        this.pairs = pairs;
    }

    /** Opens a scope with one label. */
    public static Labels set(String key, String value) {
        return Agent.present ? open(key, value) : NONE;
    }

    /** Opens a scope with two labels. */
    public static Labels set(String key, String value, String otherKey, String otherValue) {
        return Agent.present ? open(key, value, otherKey, otherValue) : NONE;
    }

    /** Opens a scope with any number of labels. */
    public static Labels set(Map<String, String> labels) {
        if (!Agent.present || labels == null) {
            return NONE;
        }
        List<String> pairs = new ArrayList<>();
        labels.forEach((key, value) -> Collections.addAll(pairs, key, value));
        return open(pairs.toArray(new String[0]));
    }

    /** Opens a scope with the same labels on the current thread, for work that has been handed over. */
    public Labels copyHere() {
        return this == NONE ? NONE : open(pairs.clone());
    }

    private static Labels open(String... added) {
        Object[] state = LabelWriter.stateOf(STATES);
        synchronized (state) {
            Labels outer = state[LabelWriter.CURRENT] == null ? NONE : (Labels) state[LabelWriter.CURRENT];
            Labels scope = new Labels(Thread.currentThread(), state, outer, merge(outer.pairs, added));
            state[LabelWriter.CURRENT] = scope;
            LabelWriter.write(state, scope.thread, false, scope.pairs);
            return scope;
        }
    }

    private static String[] merge(String[] outer, String[] added) {
        // The caller has made `added` for this call, so an outermost scope can take it.
        String[] all = outer.length == 0 ? added : Arrays.copyOf(outer, outer.length + added.length);
        int length = outer.length;
        for (int i = 0; i < added.length; i += 2) {
            if (added[i] != null && added[i + 1] != null) {
                String key = added[i];
                int at = 0;
                while (at < length && !all[at].equals(key)) {
                    at += 2;
                }
                all[at] = key;
                all[at + 1] = added[i + 1];
                length = Math.max(length, at + 2);
            }
        }
        return length == all.length ? all : Arrays.copyOf(all, length);
    }

    /** Ends the scope. One that is closed before its inner ones ends with them. Any thread may call this. */
    @Override
    public void close() {
        if (this == NONE) {
            return;
        }
        synchronized (state) {
            closed = true;
            if (state[LabelWriter.CURRENT] == this) {
                Labels open = outer;
                while (open.closed) {
                    open = open.outer;
                }
                state[LabelWriter.CURRENT] = open == NONE ? null : open;
                LabelWriter.write(state, thread, false, open.pairs);
            }
        }
    }
}
