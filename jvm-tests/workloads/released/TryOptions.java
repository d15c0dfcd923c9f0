import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import jvmprof.Profiler;

/** Gives the agent each line of a file as its options, and prints "accepted" or "refused" before each line. */
public final class TryOptions {
    public static void main(String[] args) throws IOException {
        for (String options : Files.readAllLines(Paths.get(args[0]), StandardCharsets.UTF_8)) {
            try {
                if (options.startsWith("start,")) {
                    Profiler.execute(options);
                    Profiler.stop();
                } else {
                    // The last action wins, so the agent parses the options and acts on none of them.
                    Profiler.execute(options + ",version");
                }
                System.out.println("accepted " + options);
            } catch (IllegalArgumentException | IllegalStateException refusal) {
                System.out.println("refused " + options + ": " + refusal.getMessage());
            }
        }
    }
}
