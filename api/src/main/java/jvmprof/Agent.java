package jvmprof;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The way to libprofiler.so. The agent knows this class, its native methods and its field by name. */
final class Agent {
    private static final byte DONE = 0;
    private static final byte BAD_OPTIONS = 1;

    /** An agent that is attached later sets this itself. */
    static volatile boolean present;

    static {
        look();
    }

    private Agent() {}

    /** Asks the JVM anew whether it has the agent. */
    static boolean look() {
        try {
            greet();
            present = true;
        } catch (UnsatisfiedLinkError absent) {
            return false;
        }
        return true;
    }

    static void label(Thread thread, boolean isTracer, byte[] text) {
        try {
            if (isTracer) {
                setTraceLabels(thread, text);
            } else {
                setLabels(thread, text);
            }
        } catch (UnsatisfiedLinkError stillLoading) {
            // The JVM links to an agent only once its first command has returned.
        }
    }

    /** Returns null if the agent has no buffer for this thread. */
    static ByteBuffer labelBuffer(Thread thread, boolean isTracer) {
        try {
            return shareLabels(thread, isTracer);
        } catch (UnsatisfiedLinkError stillLoading) {
            return null;
        }
    }

    static String command(String options, String file) {
        if (!look()) {
            throw new IllegalStateException(
                    "the jvmprof agent is not loaded; start the JVM with -agentpath, or call Profiler.load");
        }
        byte[] answer = execute(options.getBytes(StandardCharsets.UTF_8), file.getBytes(StandardCharsets.UTF_8));
        String text = new String(answer, 1, answer.length - 1, StandardCharsets.UTF_8);
        if (answer[0] == DONE) {
            return text;
        }
        throw answer[0] == BAD_OPTIONS ? new IllegalArgumentException(text) : new IllegalStateException(text);
    }

    private static native void greet();

    /** The text has keys and values in turn, in UTF-8, each with a NUL after it. */
    private static native void setLabels(Thread thread, byte[] text);

    /** As {@link #setLabels}, for the OpenTelemetry extension. A sample has the labels of both. */
    private static native void setTraceLabels(Thread thread, byte[] text);

    /** The buffer holds the length of such a text as a long, and then the text. */
    private static native ByteBuffer shareLabels(Thread thread, boolean isTracer);

    /** Returns the id of the operation with this name in UTF-8. */
    static native int operation(byte[] name);

    /** Counts a span that ends now. Returns its duration if it is to be recorded, and otherwise -1. */
    static native long countSpan(int operation, long start);

    /** The ids are null, or the trace id, a NUL and the span id. */
    static native void recordSpan(int operation, int kind, long start, long duration, byte[] ids);

    private static native byte[] execute(byte[] options, byte[] file);
}
