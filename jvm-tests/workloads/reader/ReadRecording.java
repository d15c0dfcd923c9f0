import java.io.BufferedWriter;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.nio.file.Paths;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedMethod;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;

/**
 * Prints what the JDK's parser finds in a recording, one JSON array a line. Frames and stacks are
 * printed once each, and later lines refer to them by their position.
 */
public final class ReadRecording {
    private final Writer out = new BufferedWriter(new OutputStreamWriter(System.out, StandardCharsets.UTF_8));
    private final Map<List<Object>, Integer> frames = new HashMap<>();
    private final Map<RecordedStackTrace, Integer> stacks = new IdentityHashMap<>();
    private boolean isOurs;

    public static void main(String[] args) throws IOException {
        ReadRecording reader = new ReadRecording();
        Map<String, Integer> counts = new HashMap<>();
        try (RecordingFile file = new RecordingFile(Paths.get(args[0]))) {
            reader.isOurs = file.readEventTypes().stream().anyMatch(type -> type.getName().startsWith("jvmprof."));
            while (file.hasMoreEvents()) {
                RecordedEvent event = file.readEvent();
                reader.event(event);
                counts.merge(event.getEventType().getName(), 1, Integer::sum);
            }
        }
        for (Map.Entry<String, Integer> count : counts.entrySet()) {
            reader.row("count", count.getKey(), count.getValue());
        }
        reader.out.flush();
    }

    private void event(RecordedEvent event) throws IOException {
        switch (event.getEventType().getName()) {
            case "jdk.ExecutionSample":
                sample(event);
                break;
            case "jdk.ActiveSetting":
                row("setting", event.getString("name"), String.valueOf(event.getString("value")));
                break;
            case "jvmprof.SampleWeight":
                row("weight", event.getThread("sampledThread").getOSThreadId(), event.getLong("weight"),
                        event.getString("event"));
                break;
            case "jvmprof.Labels":
                labels(event);
                break;
            case "jdk.GarbageCollection":
                row("collection", nanos(event.getStartTime()), nanos(event.getEndTime()), event.getString("cause"));
                break;
            case "jvmprof.StackTiers":
                row("tiers", stack(event.getValue("stack")), event.getString("tiers"));
                break;
            case "jvmprof.Accounting":
                row("accounting", event.getLong("recorded"), event.getLong("dropped"),
                        event.getLong("failedWalks"), event.getLong("weight"),
                        event.getLong("processCpuTime"), event.getString("event"));
                break;
            case "profiler.WallClockSample":
                observation(event, "sampledThread", event.getString("state"), event.getInt("samples"));
                break;
            case "jdk.ObjectAllocationInNewTLAB":
                observation(event, "eventThread", event.getClass("objectClass").getName(), event.getLong("tlabSize"));
                break;
            case "profiler.LiveObject":
                observation(event, "eventThread", event.getClass("objectClass").getName(), 0);
                break;
            case "jdk.JavaMonitorEnter":
                owner(event.getThread("previousOwner"));
                observation(event, "eventThread", event.getClass("monitorClass").getName(), event.getDuration().toNanos());
                break;
            case "jvmprof.LockOwner":
                owner(event.getThread("owner"));
                break;
            case "jdk.ThreadPark":
                // The JDK's own recorder also writes parks for nothing.
                if (event.getClass("parkedClass") != null) {
                    observation(event, "eventThread", event.getClass("parkedClass").getName(), event.getDuration().toNanos());
                }
                break;
            case "profiler.Malloc":
                observation(event, "eventThread", "", event.getLong("size"));
                break;
            case "profiler.NativeLock":
                observation(event, "eventThread", "", event.getDuration().toNanos());
                break;
            case "jdk.MethodTrace":
                observation(event, "eventThread", methodName(event.getValue("method")), event.getDuration().toNanos());
                break;
            case "jdk.MethodTiming":
                row("timing", methodName(event.getValue("method")), event.getLong("invocations"),
                        event.getDuration("minimum").toNanos(), event.getDuration("average").toNanos());
                break;
            default:
                break;
        }
    }

    private void sample(RecordedEvent event) throws IOException {
        RecordedThread thread = event.getThread("sampledThread");
        if (thread == null && !isOurs) {
            // The JDK's own recorder now and then writes a sample without its thread.
            return;
        }
        boolean isJava = thread.getJavaName() != null;
        row("sample", nanos(event.getStartTime()), thread.getOSThreadId(),
                isJava ? thread.getJavaName() : thread.getOSName(), isJava, event.getString("state"),
                stack(event.getStackTrace()), String.valueOf(thread.getOSName()), thread.getJavaThreadId());
    }

    private static long nanos(Instant time) {
        return time.getEpochSecond() * 1_000_000_000L + time.getNano();
    }

    private void labels(RecordedEvent event) throws IOException {
        RecordedThread thread = event.getThread("sampledThread");
        Object[] keys = event.getValue("keys");
        Object[] values = event.getValue("values");
        List<Object> row = new ArrayList<>(Arrays.asList("labels", thread.getOSThreadId(), thread.getJavaThreadId()));
        for (int i = 0; i < keys.length; i++) {
            row.add(keys[i]);
            row.add(values[i]);
        }
        row(row.toArray());
    }

    private void observation(RecordedEvent event, String threadField, String subject, long amount) throws IOException {
        RecordedThread thread = event.getThread(threadField);
        if (event.getStackTrace() == null) {
            return;
        }
        row("observation", event.getEventType().getName(), thread.getOSThreadId(), name(thread),
                stack(event.getStackTrace()), subject, amount);
    }

    private void owner(RecordedThread thread) throws IOException {
        if (thread != null) {
            row("owner", name(thread));
        }
    }

    private static String name(RecordedThread thread) {
        return String.valueOf(thread.getJavaName() != null ? thread.getJavaName() : thread.getOSName());
    }

    private static String methodName(RecordedMethod method) {
        return method.getType().getName() + "." + method.getName();
    }

    private int stack(RecordedStackTrace stack) throws IOException {
        if (!stacks.containsKey(stack)) {
            List<Integer> positions = new ArrayList<>();
            for (RecordedFrame frame : stack.getFrames()) {
                positions.add(frame(frame));
            }
            row("stack", stack.isTruncated(), positions);
            stacks.put(stack, stacks.size());
        }
        return stacks.get(stack);
    }

    private int frame(RecordedFrame frame) throws IOException {
        RecordedMethod method = frame.getMethod();
        List<Object> row = Arrays.asList("frame", method.getType().getName(), method.getName(),
                method.getDescriptor(), frame.getLineNumber(), frame.getType(), frame.getBytecodeIndex(),
                Modifier.isNative(method.getModifiers()));
        if (!frames.containsKey(row)) {
            row(row.toArray());
            frames.put(row, frames.size());
        }
        return frames.get(row);
    }

    private void row(Object... columns) throws IOException {
        String separator = "[";
        for (Object column : columns) {
            out.write(separator);
            out.write(column instanceof String ? quote((String) column) : String.valueOf(column));
            separator = ",";
        }
        out.write("]\n");
    }

    private static String quote(String text) {
        StringBuilder json = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c < ' ' || c == '"' || c == '\\') {
                json.append(String.format("\\u%04x", (int) c));
            } else {
                json.append(c);
            }
        }
        return json.append('"').toString();
    }
}
