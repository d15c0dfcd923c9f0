import java.io.IOException;
import java.util.Objects;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;

/** Prints the {@link Counts} of a folder, as the JDK's parser sees them. A constant that is missing throws. */
public class JdkReader {
    public static void main(String[] args) throws IOException {
        Counts counts = new Counts(args[0]);
        for (RecordedEvent event : RecordingFile.readAllEvents(counts.recording)) {
            if (event.getEventType().getName().equals("jdk.ExecutionSample")) {
                boolean hot = false;
                for (RecordedFrame frame : event.getStackTrace().getFrames()) {
                    Objects.requireNonNull(frame.getMethod().getType().getName());
                    hot |= frame.getMethod().getName().equals(counts.hotMethod);
                }
                counts.add(1, hot, counts.hotThread.equals(event.getThread("sampledThread").getJavaName()));
            }
        }
        System.out.println(counts);
    }
}
