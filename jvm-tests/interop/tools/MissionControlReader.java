import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.IMCThread;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemCollection;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;
import org.openjdk.jmc.flightrecorder.jdk.JdkFilters;

/** Prints the {@link Counts} of a folder, as the parser of JDK Mission Control sees them. */
public class MissionControlReader {
    public static void main(String[] args) throws Exception {
        Counts counts = new Counts(args[0]);
        IItemCollection events = JfrLoaderToolkit.loadEvents(counts.recording.toFile());
        for (IItemIterable samples : events.apply(JdkFilters.EXECUTION_SAMPLE)) {
            for (IItem sample : samples) {
                IMCStackTrace stack = JfrAttributes.EVENT_STACKTRACE.getAccessor(samples.getType()).getMember(sample);
                IMCThread thread = JfrAttributes.EVENT_THREAD.getAccessor(samples.getType()).getMember(sample);
                boolean hot = false;
                for (IMCFrame frame : stack.getFrames()) {
                    hot |= frame.getMethod().getMethodName().equals(counts.hotMethod);
                }
                counts.add(1, hot, counts.hotThread.equals(thread.getThreadName()));
            }
        }
        for (IItemIterable ofType : events) {
            // The parser adds a UUID to the name of a type that an earlier chunk has declared with other fields.
            if (ofType.hasItems() && ofType.getType().getIdentifier().contains("-")) {
                throw new IllegalStateException("no page would show " + ofType.getType().getIdentifier());
            }
        }
        System.out.println(counts);
    }
}
