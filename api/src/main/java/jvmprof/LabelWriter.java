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
    /** The words that the buffer holds, up to the first null, and the offset at which each ends. */
    private static final int WORDS = 3;
    private static final int ENDS = 4;
    /** The indices in the flags: the number of native calls, and whether the agent holds a copy of any labels. */
    private static final int CALLS = 0;
    private static final int HAS_COPY = 1;

    private static final int LONGEST = 200;
    private static final int MAX_SHARED_WORDS = 32;
    /** Most virtual threads end before this many calls, and so never pay for a buffer. */
    private static final int CALLS_BEFORE_BUFFER = 64;
    /** A thread that was refused a buffer asks again after this many calls. */
    private static final int CALLS_BETWEEN_REQUESTS = 1 << 16;

    private LabelWriter() {}

    static Object[] stateOf(ThreadLocal<Object[]> states) {
        Object[] state = states.get();
        if (state == null) {
            state = new Object[] {null, new int[2], null, null, null};
            states.set(state);
        }
        return state;
    }

    /** Replaces the labels of {@code thread} with {@code pairs}, which has keys and values in turn. */
    static void write(Object[] state, Thread thread, boolean isTracer, String[] pairs) {
        int[] flags = (int[]) state[FLAGS];
        ByteBuffer buffer = (ByteBuffer) state[BUFFER];
        boolean isShared = buffer != null && share(state, buffer, pairs);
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
                state[WORDS] = new String[MAX_SHARED_WORDS + 1];
                state[ENDS] = new int[MAX_SHARED_WORDS];
                state[BUFFER] = buffer.order(ByteOrder.nativeOrder());
            }
        }
    }

    /**
     * Leaves the buffer empty and returns false if the labels do not fit. The first words are mostly the same strings as
     * last time, and those are still in the buffer.
     */
    private static boolean share(Object[] state, ByteBuffer buffer, String[] pairs) {
        // A sample may interrupt the change, so the length is 0 until the text is whole.
        buffer.putLong(0, 0);
        String[] words = (String[]) state[WORDS];
        int[] ends = (int[]) state[ENDS];
        if (pairs.length >= words.length) {
            return false;
        }
        int length = 0;
        for (int i = 0; i < pairs.length; i++) {
            if (words[i] != pairs[i]) {
                byte[] text = fit(pairs[i]).getBytes(StandardCharsets.UTF_8);
                if (Long.BYTES + length + text.length >= buffer.capacity()) {
                    return false;
                }
                // Java 8 lacks the ByteBuffer method that newer compilers would choose.
                ((Buffer) buffer).position(Long.BYTES + length);
                buffer.put(text).put((byte) 0);
                words[i] = pairs[i];
                words[i + 1] = null;
                ends[i] = length + text.length + 1;
            }
            length = ends[i];
        }
        buffer.putLong(0, length);
        return true;
    }

    /** Cuts a word to its limit, and replaces the character that ends words. */
    static String fit(String word) {
        String cut = word.length() > LONGEST ? word.substring(0, LONGEST - 1) + '\u2026' : word;
        // The JIT compiler has an intrinsic for indexOf, and none for replace.
        return cut.indexOf(0) < 0 ? cut : cut.replace('\0', '\ufffd');
    }
}
