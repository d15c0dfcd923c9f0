package jvmprof;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/**
 * Controls the profiler of this JVM.
 *
 * <p>A command throws {@link IllegalArgumentException} for bad options, and {@link IllegalStateException} if it fails
 * or there is no agent.
 */
public final class Profiler {
    private Profiler() {}

    /** Whether this JVM has the agent. */
    public static boolean isLoaded() {
        return Agent.look();
    }

    /**
     * Loads the {@code libprofiler.so} that this jar carries, unless the JVM has the agent already. The library is
     * briefly copied to {@code java.io.tmpdir}.
     */
    public static synchronized void load() {
        if (isLoaded()) {
            return;
        }
        String platform = System.getProperty("os.name").toLowerCase(Locale.ROOT) + "-"
                + System.getProperty("os.arch").replace("amd64", "x64").replace("aarch64", "arm64");
        try (InputStream carried = Profiler.class.getResourceAsStream(platform + "/libprofiler.so")) {
            if (carried == null) {
                throw new IllegalStateException(
                        "this jar carries no libprofiler.so for " + platform + "; pass its path to Profiler.load");
            }
            // Only this user can write to the new folder.
            Path copy = Files.createTempDirectory("jvmprof").resolve("libprofiler.so");
            try {
                Files.copy(carried, copy);
                load(copy);
            } finally {
                Files.deleteIfExists(copy);
                Files.delete(copy.getParent());
            }
        } catch (IOException failure) {
            throw new UncheckedIOException("cannot copy libprofiler.so to java.io.tmpdir", failure);
        }
    }

    /** Loads {@code libprofiler.so}, unless the JVM has the agent already. */
    public static synchronized void load(Path library) {
        if (!isLoaded()) {
            loadLibrary(library);
            Agent.look();
        }
    }

    @SuppressWarnings("restricted")
    private static void loadLibrary(Path library) {
        System.load(library.toAbsolutePath().toString());
    }

    /** Starts profiling with the agent's options, such as {@code event=cpu,file=out.jfr}. */
    public static void start(String options) {
        execute("start," + options);
    }

    /** Stops, and writes the files that {@link #start} has named. Without any, it returns the profile as text. */
    public static String stop() {
        return execute("stop");
    }

    /** Stops, and also writes this file, in the format of its extension. */
    public static void stop(Path file) {
        Agent.command("stop", file.toAbsolutePath().toString());
    }

    /** Writes the profile so far to this file, in the format of its extension, and goes on. */
    public static void dump(Path file) {
        Agent.command("dump", file.toAbsolutePath().toString());
    }

    /** Runs any of the agent's commands, such as {@code status} or {@code dump,collapsed}, and returns its output. */
    public static String execute(String options) {
        return Agent.command(options, "");
    }
}
