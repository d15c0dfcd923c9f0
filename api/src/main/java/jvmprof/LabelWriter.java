package jvmprof;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/**
 * Hands one thread's labels to the agent. A thread that changes them often gets a buffer that the agent's signal
 * handler reads, and from then on makes no native call.
 *
 * <p>A thread's state is a plain array, so that a pool's thread keeps no class loader alive. Calls with the same state
 * must not overlap.
 */
final class LabelWriter {
    static final String[] NO_LABELS = {};
    /** The index in a state that the caller may use. */
    static final int CURRENT = 0;

    private static final int FLAGS = 1;
    private static final int BUFFER = 2;
    private static final int SCRATCH = 3;
    /** The indices in the flags: the number of native calls, and whether the agent holds a copy of any labels. */
    private static final int CALLS = 0;
    private static final int HAS_COPY = 1;

    private static final int LONGEST = 200;
    /** Most virtual threads end before this many calls, and so never pay for a buffer. */
    private static final int CALLS_BEFORE_BUFFER = 64;
    /** A thread that was refused a buffer asks again after this many calls. */
    private static final int CALLS_BETWEEN_REQUESTS = 1 << 16;

    private LabelWriter() {}

    static Object[] stateOf(ThreadLocal<Object[]> states) {
        Object[] state = states.get();
        if (state == null) {
            state = new Object[] {null, new int[2], null, null};
            states.set(state);
        }
        return state;
    }

    /** Replaces the labels of {@code thread} with {@code pairs}, which has keys and values in turn. */
    static void write(Object[] state, Thread thread, boolean isTracer, String[] pairs) {
        int[] flags = (int[]) state[FLAGS];
        ByteBuffer buffer = (ByteBuffer) state[BUFFER];
        boolean isShared = buffer != null && share(buffer, (byte[]) state[SCRATCH], pairs);
        if (!isShared || flags[HAS_COPY] != 0) {
            copy(state, thread, isTracer, isShared ? NO_LABELS : pairs);
        }
    }

    private static void copy(Object[] state, Thread thread, boolean isTracer, String[] pairs) {
        int[] flags = (int[]) state[FLAGS];
        StringBuilder text = new StringBuilder();
        for (String word : pairs) {
            text.append(fit(word)).append('\0');
        }
        flags[HAS_COPY] = pairs.length;
        Agent.label(thread, isTracer, text.toString().getBytes(StandardCharsets.UTF_8));
        if (state[BUFFER] == null && (++flags[CALLS] & CALLS_BETWEEN_REQUESTS - 1) == CALLS_BEFORE_BUFFER) {
            ByteBuffer buffer = Agent.labelBuffer(thread, isTracer);
            if (buffer != null) {
                state[SCRATCH] = new byte[buffer.capacity() - Long.BYTES];
                state[BUFFER] = buffer.order(ByteOrder.nativeOrder());
            }
        }
    }

    /** Leaves the buffer empty and returns false, unless the labels are ASCII and need no truncation. */
    private static boolean share(ByteBuffer buffer, byte[] scratch, String[] pairs) {
        // A sample may interrupt the change, so the length is 0 until the text is whole.
        buffer.putLong(0, 0);
        int length = 0;
        for (String word : pairs) {
            int count = word.length();
            if (count > LONGEST || length + count >= scratch.length) {
                return false;
            }
            int bits = 0;
            for (int i = 0; i < count; i++) {
                char letter = word.charAt(i);
                // A NUL sets the high bits too.
                bits |= letter | letter - 1;
                scratch[length + i] = (byte) letter;
            }
            if (bits >>> 7 != 0) {
                return false;
            }
            scratch[length + count] = 0;
            length += count + 1;
        }
        if (length > 0) {
            // Java 8 lacks the ByteBuffer method that newer compilers would choose.
            ((Buffer) buffer).position(Long.BYTES);
            buffer.put(scratch, 0, length).putLong(0, length);
        }
        return true;
    }

    /** Cuts a word to its limit, and replaces the character that ends words. */
    static String fit(String word) {
        return (word.length() > LONGEST ? word.substring(0, LONGEST - 1) + '\u2026' : word).replace('\0', '\ufffd');
    }
}
