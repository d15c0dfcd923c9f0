import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Usage: JavacThread FOLDER PART MILLIS. Compiles a part of javac (see {@link CompileJavac}) again and again
 * on a thread named "javac", and ends when that thread has had MILLIS of CPU time.
 */
@SuppressWarnings("deprecation") // Thread.getId has no successor in Java 8.
public class JavacThread {
    public static void main(String[] args) throws Exception {
        CompileJavac javac = new CompileJavac(args[0], args[1]);
        Thread thread = new Thread(() -> {
            while (true) {
                javac.compile();
            }
        }, "javac");
        thread.setDaemon(true);
        thread.start();

        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        while (threads.getThreadCpuTime(thread.getId()) < Long.parseLong(args[2]) * 1_000_000) {
            thread.join(20);
            if (!thread.isAlive()) {
                System.exit(1);
            }
        }
    }
}
