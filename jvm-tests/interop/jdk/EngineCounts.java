import java.io.IOException;
import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;

/** Usage: EngineCounts FILE. Prints jfrconv's flag for each engine, and the samples that the JDK's parser finds. */
public class EngineCounts {
    private static final String[][] FLAGS = {
        {"jdk.ExecutionSample", "--cpu"},
        {"profiler.WallClockSample", "--wall"},
        {"jdk.ObjectAllocationInNewTLAB", "--alloc"},
        {"profiler.LiveObject", "--live"},
        {"jdk.JavaMonitorEnter", "--lock"},
        {"jdk.ThreadPark", "--lock"},
        {"jdk.MethodTrace", "--trace"},
    };

    public static void main(String[] args) throws IOException {
        Map<String, Long> counts = new TreeMap<>();
        for (RecordedEvent event : RecordingFile.readAllEvents(Paths.get(args[0]))) {
            for (String[] flag : FLAGS) {
                boolean isIt = flag[0].equals(event.getEventType().getName());
                counts.merge(flag[1], !isIt ? 0L : event.hasField("samples") ? event.getInt("samples") : 1L, Long::sum);
            }
        }
        counts.forEach((flag, count) -> System.out.println(flag + " " + count));
    }
}
