import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import javax.tools.ToolProvider;

/** Runs javac with its arguments, which keeps the JIT compilers busy, and then waits for them to come to rest. */
public final class Compiles {
    public static void main(String[] args) throws Exception {
        if (ToolProvider.getSystemJavaCompiler().run(null, null, null, args) != 0) {
            throw new IllegalStateException("javac failed");
        }
        CompilationMXBean compilers = ManagementFactory.getCompilationMXBean();
        for (long before = -1; before != compilers.getTotalCompilationTime(); Thread.sleep(500)) {
            before = compilers.getTotalCompilationTime();
        }
    }
}
