package jvmprof;

import java.nio.charset.StandardCharsets;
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
    private static final int LONGEST = 200;
    private static final Labels NONE = new Labels(null, null, new String[0]);
    /** Between scopes it holds nothing of ours, so a pool's thread keeps no class loader alive. */
    private static final ThreadLocal<Object[]> INNERMOST = new ThreadLocal<>();

    private final Thread thread;
    private final Labels outer;
    /** Keys and values in turn, with those of the outer scopes. */
    private final String[] pairs;
    private final byte[] text;
    /** Holds the thread's innermost scope, and is the lock for changing that. */
    private Object[] innermost;
    private boolean closed;

    private Labels(Thread thread, Labels outer, String[] pairs) {
        this.thread = thread;
        this.outer = outer;
        this.pairs = pairs;
        StringBuilder joined = new StringBuilder();
        for (String word : pairs) {
            joined.append(word).append('\0');
        }
        text = joined.toString().getBytes(StandardCharsets.UTF_8);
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
        return this == NONE ? NONE : open(pairs);
    }

    private static Labels open(String... added) {
        Object[] innermost = INNERMOST.get();
        if (innermost == null) {
            innermost = new Object[1];
            INNERMOST.set(innermost);
        }
        synchronized (innermost) {
            Labels outer = innermost[0] == null ? NONE : (Labels) innermost[0];
            Labels scope = new Labels(Thread.currentThread(), outer, merge(outer.pairs, added));
            scope.innermost = innermost;
            innermost[0] = scope;
            Agent.label(scope.thread, scope.text);
            return scope;
        }
    }

    private static String[] merge(String[] outer, String[] added) {
        String[] all = Arrays.copyOf(outer, outer.length + added.length);
        int length = outer.length;
        for (int i = 0; i < added.length; i += 2) {
            if (added[i] != null && added[i + 1] != null) {
                String key = fit(added[i]);
                int at = 0;
                while (at < length && !all[at].equals(key)) {
                    at += 2;
                }
                all[at] = key;
                all[at + 1] = fit(added[i + 1]);
                length = Math.max(length, at + 2);
            }
        }
        return length == all.length ? all : Arrays.copyOf(all, length);
    }

    private static String fit(String word) {
        return (word.length() > LONGEST ? word.substring(0, LONGEST - 1) + '\u2026' : word).replace('\0', '\ufffd');
    }

    /** Ends the scope. One that is closed before its inner ones ends with them. Any thread may call this. */
    @Override
    public void close() {
        if (this == NONE) {
            return;
        }
        synchronized (innermost) {
            closed = true;
            if (innermost[0] == this) {
                Labels open = outer;
                while (open.closed) {
                    open = open.outer;
                }
                innermost[0] = open == NONE ? null : open;
                Agent.label(thread, open.text);
            }
        }
    }
}
