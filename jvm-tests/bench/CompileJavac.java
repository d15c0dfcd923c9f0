import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import javax.tools.ToolProvider;

/**
 * Usage: CompileJavac FOLDER TIMES. Compiles the module jdk.compiler from the running JDK's src.zip, in this
 * JVM, and prints "compiled=NANOS" each time. JDK 8 has no modules: there it compiles javac's packages.
 *
 * <p>Sources that are already in FOLDER are not unpacked again, so a folder serves one JDK only.
 */
public final class CompileJavac {
    private static final Path JAVA_HOME = Paths.get(System.getProperty("java.home"));
    private static final boolean MODULAR = !System.getProperty("java.specification.version").startsWith("1.");

    private final List<String> arguments = new ArrayList<>();
    final Path classes;

    /** Unpacks the sources whose path contains {@code part}, such as "/javac/util/". */
    CompileJavac(String folder, String part) throws IOException {
        Path sources = Paths.get(folder, "sources");
        classes = Files.createDirectories(Paths.get(folder, "classes"));
        Collections.addAll(arguments, "-proc:none", "-nowarn", "-encoding", "UTF-8");
        Collections.addAll(arguments, "-XDignore.symbol.file", "-d", classes.toString());
        if (MODULAR) {
            Collections.addAll(arguments, "--patch-module", "jdk.compiler=" + sources.resolve("jdk.compiler"));
        } else {
            Collections.addAll(arguments, "-cp", JAVA_HOME.resolve("../lib/tools.jar").toString());
        }
        arguments.addAll(unpack(sources, part));
    }

    public static void main(String[] args) throws IOException {
        CompileJavac javac = new CompileJavac(args[0], "");
        for (int left = Integer.parseInt(args[1]); left > 0; left--) {
            long start = System.nanoTime();
            javac.compile();
            System.out.println("compiled=" + (System.nanoTime() - start));
        }
    }

    void compile() {
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(new String[0])) != 0) {
            throw new IllegalStateException("javac failed");
        }
    }

    private static List<String> unpack(Path sources, String part) throws IOException {
        Path archive = JAVA_HOME.resolve(MODULAR ? "lib/src.zip" : "../src.zip");
        List<String> files = new ArrayList<>();
        try (ZipFile zip = new ZipFile(archive.toFile())) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (!entry.getName().contains(part) || !isCompilerSource(entry.getName())) {
                    continue;
                }
                Path file = sources.resolve(entry.getName());
                if (!Files.exists(file)) {
                    Files.createDirectories(file.getParent());
                    try (InputStream in = zip.getInputStream(entry)) {
                        Files.copy(in, file);
                    }
                }
                files.add(file.toString());
            }
        }
        return files;
    }

    private static boolean isCompilerSource(String name) {
        boolean inCompiler = MODULAR
                ? name.startsWith("jdk.compiler/")
                : name.startsWith("com/sun/tools/javac/") || name.startsWith("com/sun/source/");
        return inCompiler && name.endsWith(".java") && !name.endsWith("module-info.java");
    }
}
