import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** What each reader prints about a recording: its samples in all, in the hot method and on the hot thread. */
public final class Counts {
    public final Path recording;
    public final String hotMethod;
    public final String hotThread;

    private long total;
    private long inMethod;
    private long onThread;

    /** Takes the folder that Workload ran in. */
    public Counts(String folder) throws IOException {
        recording = Paths.get(folder, "out.jfr");
        hotMethod = new String(Files.readAllBytes(Paths.get(folder, "hot-method")), StandardCharsets.UTF_8);
        hotThread = new String(Files.readAllBytes(Paths.get(folder, "hot-thread")), StandardCharsets.UTF_8);
    }

    public void add(long samples, boolean inHotMethod, boolean onHotThread) {
        total += samples;
        inMethod += inHotMethod ? samples : 0;
        onThread += onHotThread ? samples : 0;
    }

    @Override
    public String toString() {
        return total + " " + inMethod + " " + onThread;
    }
}
