import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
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
public class CompileJavac {
    private static final Path JAVA_HOME = Paths.get(System.getProperty("java.home"));
    private static final boolean MODULAR = !System.getProperty("java.specification.version").startsWith("1.");

    public static void main(String[] args) throws IOException {
        Path sources = Paths.get(args[0], "sources");
        Path classes = Files.createDirectories(Paths.get(args[0], "classes"));
        List<String> arguments = new ArrayList<>(Arrays.asList("-proc:none", "-nowarn", "-encoding", "UTF-8"));
        Collections.addAll(arguments, "-XDignore.symbol.file", "-d", classes.toString());
        if (MODULAR) {
            Collections.addAll(arguments, "--patch-module", "jdk.compiler=" + sources.resolve("jdk.compiler"));
        } else {
            Collections.addAll(arguments, "-cp", JAVA_HOME.resolve("../lib/tools.jar").toString());
        }
        arguments.addAll(unpack(sources));

        for (int left = Integer.parseInt(args[1]); left > 0; left--) {
            long start = System.nanoTime();
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(new String[0])) != 0) {
                throw new IllegalStateException("javac failed");
            }
            System.out.println("compiled=" + (System.nanoTime() - start));
        }
    }

    private static List<String> unpack(Path sources) throws IOException {
        Path archive = JAVA_HOME.resolve(MODULAR ? "lib/src.zip" : "../src.zip");
        List<String> files = new ArrayList<>();
        try (ZipFile zip = new ZipFile(archive.toFile())) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                if (!isCompilerSource(entry.getName())) {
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
