import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;

/** Compiles a package of javac's own sources. The result is a digest of the class files. */
public final class SoakJavac {
    public static void main(String[] args) throws Exception {
        CompileJavac javac = new CompileJavac(".", "/javac/util/");
        Soak.repeat(() -> {
            javac.compile();
            long digest = 0;
            try (Stream<Path> files = Files.walk(javac.classes)) {
                for (Path file : files.filter(Files::isRegularFile).sorted().toArray(Path[]::new)) {
                    digest = Soak.mix(digest, Arrays.hashCode(Files.readAllBytes(file)));
                    Files.delete(file);
                }
            }
            return digest;
        });
    }
}
