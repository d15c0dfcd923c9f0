import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import jvmprof.Labels;

/** The ways in which a request of {@link Checkout} can lose about 100 ms. */
@SuppressWarnings("try")
public final class Faults {
    private static final int MILLIS = 100;
    private static final long NANOS = MILLIS * Cpu.MILLISECOND;
    private static final ExecutorService HELPERS = Executors.newCachedThreadPool();
    private static final Semaphore HELD = new Semaphore(0);
    private static final Object STOCK = new Object();
    private static final ReentrantLock LEDGER = new ReentrantLock();
    private static Object[] heap;
    private static volatile boolean isCrowded;
    private static volatile long helperCpu;

    private Faults() {}

    /** The clock by which a fault's cost is measured. */
    private interface Clock {
        long read() throws IOException;
    }

    static final class Fault {
        long cost;
        private final Clock clock;
        private final Cpu.Step before;
        private final Cpu.Step step;

        private Fault(Clock clock, Cpu.Step before, Cpu.Step step) {
            this.clock = clock;
            this.before = before;
            this.step = step;
        }

        void prepare() throws Exception {
            before.run();
        }

        void strike() throws Exception {
            long start = clock.read();
            step.run();
            cost += clock.read() - start;
        }
    }

    static long runQueueDelay() throws IOException {
        byte[] line = Files.readAllBytes(Paths.get("/proc/thread-self/schedstat"));
        return Long.parseLong(new String(line, "US-ASCII").split(" ")[1]);
    }

    /** The time in which this thread was neither on a processor nor waiting for one. */
    private static long asleep() throws IOException {
        return System.nanoTime() - Cpu.now() - runQueueDelay();
    }

    static Fault named(String name) throws Exception {
        Cpu.Step nothing = () -> {};
        asleep();
        switch (name) {
            case "cpu":
                return new Fault(Cpu::now, nothing, Faults::price);
            case "monitor":
                return new Fault(Faults::asleep, () -> hold(Faults::reload), Faults::reserve);
            case "lock":
                return new Fault(Faults::asleep, () -> hold(Faults::reconcile), Faults::book);
            case "io":
                ServerSocket silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket socket = new Socket(silent.getInetAddress(), silent.getLocalPort());
                socket.setSoTimeout(MILLIS);
                return new Fault(Faults::asleep, silent::getLocalPort, () -> charge(socket));
            case "sleep":
                return new Fault(Faults::asleep, nothing, Faults::backOff);
            case "pool":
                return new Fault(Faults::asleep, nothing, Faults::borrow);
            case "gc":
                fillHeap();
                return new Fault(Faults::asleep, nothing, () -> repeat(System::gc));
            case "safepoint":
                fillHeap();
                // Listing the threads' synchronizers walks the whole heap at a safepoint.
                Cpu.Step dump = () -> ManagementFactory.getThreadMXBean().dumpAllThreads(false, true);
                dump.run();
                return new Fault(Faults::asleep, nothing, () -> repeat(dump));
            case "run_queue":
                return new Fault(System::nanoTime, nothing, Faults::yieldToCrowd);
            case "throttling":
                Process freezer = startFreezer();
                return new Fault(System::nanoTime, nothing, () -> freeze(freezer));
            case "helper":
                return new Fault(() -> helperCpu, nothing, Faults::delegate);
            default:
                throw new IllegalArgumentException(name);
        }
    }

    private static void price() {
        // The scheduler often preempts a thread while it reads its clock, so no other method of ours may do that here.
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        boolean isVirtual = threads.getCurrentThreadCpuTime() < 0;
        long start = isVirtual ? System.nanoTime() : threads.getCurrentThreadCpuTime();
        while ((isVirtual ? System.nanoTime() : threads.getCurrentThreadCpuTime()) - start < NANOS) {
            long x = Cpu.sink;
            for (int i = 0; i < 200_000; i++) {
                x = x * 31 + (x >>> 7);
            }
            Cpu.sink = x;
        }
    }

    private static void hold(Cpu.Step holder) throws InterruptedException {
        HELPERS.submit(() -> {
            holder.run();
            return null;
        });
        HELD.acquire();
    }

    private static void reload() throws InterruptedException {
        synchronized (STOCK) {
            HELD.release();
            Thread.sleep(MILLIS);
        }
    }

    private static void reserve() {
        synchronized (STOCK) {
            Cpu.sink++;
        }
    }

    private static void reconcile() {
        LEDGER.lock();
        HELD.release();
        price();
        LEDGER.unlock();
    }

    private static void book() {
        LEDGER.lock();
        LEDGER.unlock();
    }

    private static void charge(Socket socket) throws IOException {
        try {
            Cpu.sink = socket.getInputStream().read();
        } catch (SocketTimeoutException expected) {
            Cpu.sink++;
        }
    }

    private static void backOff() throws InterruptedException {
        Thread.sleep(MILLIS);
    }

    private static void borrow() throws InterruptedException {
        new ArrayBlockingQueue<Object>(1).poll(MILLIS, TimeUnit.MILLISECONDS);
    }

    private static void fillHeap() {
        if (heap == null) {
            heap = new Object[5_000_000];
            for (int i = 0; i < heap.length; i++) {
                heap[i] = new Object();
            }
            System.gc();
        }
    }

    private static void repeat(Cpu.Step step) throws Exception {
        long start = System.nanoTime();
        while (System.nanoTime() - start < NANOS * 3 / 4) {
            step.run();
        }
    }

    /** The JVM must be confined to one processor. */
    private static void yieldToCrowd() {
        isCrowded = true;
        for (int i = 0; i < 6; i++) {
            HELPERS.execute(() -> {
                while (isCrowded) {
                    Cpu.sink++;
                }
            });
        }
        long start = System.nanoTime();
        while (System.nanoTime() - start < NANOS) {
            Thread.yield();
        }
        isCrowded = false;
    }

    /** Starts a shell that acts as the kernel's CPU limit: it stops this JVM, and adds that time to {@code -Dstat}. */
    private static Process startFreezer() throws IOException {
        String script = "total=0; while read _; do kill -STOP $PPID; a=$(date +%s%N); sleep 0.1;"
                + " total=$((total + ($(date +%s%N) - a) / 1000));"
                + " printf 'nr_periods 1\\nthrottled_usec %s\\n' $total >\"$0\"; kill -CONT $PPID; echo; done";
        return new ProcessBuilder("sh", "-c", script, System.getProperty("stat")).start();
    }

    private static void freeze(Process freezer) throws IOException {
        freezer.getOutputStream().write('\n');
        freezer.getOutputStream().flush();
        Cpu.sink = freezer.getInputStream().read();
    }

    /** Has another thread compute for the request, whose id that thread takes as a label. */
    private static void delegate() throws Exception {
        String id = Checkout.currentId;
        HELPERS.submit(() -> {
            try (Labels labels = Labels.set("trace_id", id)) {
                long start = Cpu.now();
                price();
                helperCpu += Cpu.now() - start;
            }
        }).get();
    }
}
