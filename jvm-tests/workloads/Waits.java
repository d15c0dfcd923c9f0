import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.channels.Selector;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Waits of 200 ms in each way, on threads named after them, beside a thread named "busy" that computes.
 * For each it reports the shortest wait, the total, and the fewest times that it woke up in the middle of one.
 */
public final class Waits {
    private static final int MILLIS = 200;
    private static final int ROUNDS = 4;

    public static void main(String[] args) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (Selector selector = Selector.open();
                ServerSocket lonely = new ServerSocket(0, 1, loopback);
                ServerSocket silent = new ServerSocket(0, 1, loopback);
                Socket socket = new Socket(loopback, silent.getLocalPort())) {
            lonely.setSoTimeout(MILLIS);
            socket.setSoTimeout(MILLIS);
            List<Thread> threads = new ArrayList<>();
            threads.add(start("select", () -> selector.select(MILLIS)));
            threads.add(start("accept", () -> timeOut(lonely::accept)));
            threads.add(start("read", () -> timeOut(() -> socket.getInputStream().read())));
            threads.add(start("sleep", () -> Thread.sleep(MILLIS)));
            threads.add(start("park", () -> LockSupport.parkNanos(MILLIS * Cpu.MILLISECOND)));
            threads.add(Cpu.start("busy", () -> Cpu.report("busy", elapsed(() -> Cpu.burn(ROUNDS * MILLIS * Cpu.MILLISECOND)))));
            for (Thread thread : threads) {
                thread.join();
            }
        }
    }

    private static void timeOut(Cpu.Step step) throws Exception {
        try {
            step.run();
        } catch (SocketTimeoutException expected) {
            return;
        }
        throw new IllegalStateException("no timeout");
    }

    static long elapsed(Cpu.Step step) throws Exception {
        long start = System.nanoTime();
        step.run();
        return System.nanoTime() - start;
    }

    /**
     * Counts how often a thread wakes in the middle of the wait that it is about to begin. The start is left out,
     * because a signal for the thread while it still runs may arrive just after it has gone to sleep.
     */
    private static Thread observe(long tid, AtomicLong wakeups) {
        return Cpu.start("observer", () -> {
            Thread.sleep(MILLIS / 10);
            long before = sleeps(tid);
            Thread.sleep(MILLIS * 7 / 10);
            wakeups.set(sleeps(tid) - before);
        });
    }

    private static long sleeps(long tid) throws IOException {
        for (String line : Files.readAllLines(Paths.get("/proc/self/task/" + tid + "/status"))) {
            if (line.startsWith("voluntary_ctxt_switches")) {
                return Long.parseLong(line.split("\\s+")[1]);
            }
        }
        throw new IllegalStateException("the kernel counts no switches");
    }

    private static Thread start(String name, Cpu.Step step) {
        return Cpu.start(name, () -> {
            long shortest = Long.MAX_VALUE;
            long total = 0;
            long fewestWakeups = Long.MAX_VALUE;
            for (int round = 0; round < ROUNDS; round++) {
                AtomicLong wakeups = new AtomicLong();
                Thread observer = observe(Cpu.tid(), wakeups);
                long time = elapsed(step);
                observer.join();
                fewestWakeups = Math.min(fewestWakeups, wakeups.get());
                shortest = Math.min(shortest, time);
                total += time;
            }
            Cpu.report(name + "_shortest", shortest);
            Cpu.report(name + "_wakeups", fewestWakeups);
            Cpu.report(name, total);
        });
    }
}
