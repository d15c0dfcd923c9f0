import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import jvmprof.Labels;

/**
 * Usage: Workload plain|odd. Burns CPU in a hot method on a hot thread, whose names it writes to the files
 * hot-method and hot-thread. Then it prints "done", and ends when its standard input does.
 */
public class Workload {
    private static final String ODD = "\n\"quoted\" back\\slash \0 \u00e9 \uD83D\uDD25";

    public static void main(String[] args) throws Exception {
        boolean odd = args[0].equals("odd");
        // The class file format forbids ; < > and / in a method's name.
        String method = odd ? "hotMethod" + ODD : "hotMethod";
        String thread = odd ? "hot thread; </script>" + ODD : "hot thread";
        Files.write(Paths.get("hot-method"), method.getBytes(StandardCharsets.UTF_8));
        Files.write(Paths.get("hot-thread"), thread.getBytes(StandardCharsets.UTF_8));

        // Outlasts the first flush, so that the hot names come in a later checkpoint than other constants.
        Cpu.burn(700 * Cpu.MILLISECOND);
        Thread hot = new Thread(hotTask(method), thread);
        hot.start();
        new Semaphore(0).tryAcquire(100, TimeUnit.MILLISECONDS);
        hot.join();
        Cpu.pause("done");
    }

    public static class Task implements Runnable {
        @Override
        @SuppressWarnings("try")
        public void run() {
            Cpu.burn(200 * Cpu.MILLISECOND);
            try (Labels labels = Labels.set("endpoint", "/hot")) {
                placeholder();
            }
        }

        private static void placeholder() {
            Cpu.burn(2000 * Cpu.MILLISECOND);
        }
    }

    /** Loads a copy of Task whose placeholder method has this name. */
    private static Runnable hotTask(String method) throws Exception {
        byte[] original = Files.readAllBytes(Paths.get(Workload.class.getResource("Workload$Task.class").toURI()));
        byte[] renamed = new String(original, StandardCharsets.ISO_8859_1)
                .replace(constant("placeholder"), constant(method))
                .getBytes(StandardCharsets.ISO_8859_1);
        Class<?> task = new ClassLoader() {
            Class<?> define() {
                return defineClass(null, renamed, 0, renamed.length);
            }
        }.define();
        return (Runnable) task.getConstructor().newInstance();
    }

    /** The bytes of a string in a class file, one a character. */
    private static String constant(String text) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        new DataOutputStream(bytes).writeUTF(text);
        return bytes.toString("ISO-8859-1");
    }
}
