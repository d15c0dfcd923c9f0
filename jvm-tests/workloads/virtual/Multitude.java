import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/**
 * Virtual threads park for good, in equal groups that are each in another kind of thread container. The program then
 * says "ready" and waits for input, and reports the bytes that all threads have allocated meanwhile.
 * Argument: the size of a group. Flocks need {@code --add-opens java.base/jdk.internal.misc=ALL-UNNAMED}.
 */
public final class Multitude {
    private static final int SMALL = 8;
    /** The JDK holds executors weakly, so a GC would take the threads of any other. */
    private static final List<ExecutorService> EXECUTORS = new ArrayList<>();
    private static CountDownLatch started;

    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(args[0]);
        started = new CountDownLatch(5 * size);
        ExecutorService large = Executors.newVirtualThreadPerTaskExecutor();
        EXECUTORS.add(large);
        for (int i = 0; i < size; i++) {
            Thread.startVirtualThread(Multitude::inRoot);
            large.execute(Multitude::inLargeExecutor);
            Thread.startVirtualThread(() -> ownFlock(1, Multitude::inVirtualThreadsFlock));
        }
        for (int i = 0; i < size / SMALL; i++) {
            ExecutorService small = Executors.newVirtualThreadPerTaskExecutor();
            EXECUTORS.add(small);
            for (int j = 0; j < SMALL; j++) {
                small.execute(Multitude::inSmallExecutor);
            }
        }
        Cpu.start("owner", () -> ownFlock(size, Multitude::inPlatformThreadsFlock));
        started.await();

        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = threads.getTotalThreadAllocatedBytes();
        Cpu.pause("ready");
        Cpu.report("allocated", threads.getTotalThreadAllocatedBytes() - before);
    }

    /** A flock is what a StructuredTaskScope keeps its threads in. Unlike that, it needs no preview features. */
    private static void ownFlock(int children, Runnable task) {
        try {
            Class<?> type = Class.forName("jdk.internal.misc.ThreadFlock");
            Object flock = type.getMethod("open", String.class).invoke(null, "flock");
            Method start = type.getMethod("start", Thread.class);
            for (int i = 0; i < children; i++) {
                start.invoke(flock, Thread.ofVirtual().unstarted(task));
            }
        } catch (ReflectiveOperationException failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        parkForGood();
    }

    private static void parkForGood() {
        while (true) {
            LockSupport.park();
        }
    }

    private static void arrive() {
        started.countDown();
        parkForGood();
    }

    static void inRoot() {
        arrive();
    }

    static void inLargeExecutor() {
        arrive();
    }

    static void inSmallExecutor() {
        arrive();
    }

    static void inVirtualThreadsFlock() {
        arrive();
    }

    static void inPlatformThreadsFlock() {
        arrive();
    }
}
