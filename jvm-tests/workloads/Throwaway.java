import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/** A loader for one renamed copy of {@link Template}, which can be unloaded as soon as it has run. */
public final class Throwaway extends ClassLoader {
    private static String template;

    /** Computes for this much CPU time inside a new class and method of these names. */
    static long run(String className, String methodName, long nanos) throws Exception {
        if (template == null) {
            byte[] file = Files.readAllBytes(Paths.get(Throwaway.class.getResource("Template.class").toURI()));
            template = new String(file, StandardCharsets.ISO_8859_1);
        }
        byte[] code = template
                .replace(constant("Template"), constant(className))
                .replace(constant("templateMethod"), constant(methodName))
                .getBytes(StandardCharsets.ISO_8859_1);
        Class<?> copy = new Throwaway().defineClass(null, code, 0, code.length);
        return ((LongUnaryOperator) copy.getConstructor().newInstance()).applyAsLong(nanos);
    }

    /** A name as a class file holds it, one character for each byte. */
    private static String constant(String name) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        new DataOutputStream(bytes).writeUTF(name);
        return bytes.toString("ISO-8859-1");
    }
}
