import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import javax.management.ObjectName;

/**
 * Plants objects whose holders and sizes are known. Each argument is a step, {@code name=value}, and most values are
 * numbers of objects. {@code dump} and {@code dump_all} take a file name, and {@code pause} waits for the test.
 */
public final class Holders {
    static final class Session {
        final byte[] payload = new byte[1000]; // payload
        final String password = new String("hunter2-пароль".toCharArray());
        final long cardNumber = 4111_1111_1111_1111L;
    }

    static final class Registry {
        static final Map<Integer, Session> sessions = new HashMap<>();
        static final Set<Session> pinned = Collections.synchronizedSet(new LinkedHashSet<>());
        static final List<byte[]> images = new LinkedList<>();
        static final Cache CACHE = new Cache();
        static final List<Object> modules = new ArrayList<>();
        static final List<Cart> carts = new ArrayList<>();
        static final List<Long> prices = new ArrayList<>();
        static final List<Object> references = new ArrayList<>();
        static final ThreadLocal<int[]> BUFFER = new ThreadLocal<>();
        static Event events;
        static Top top;
        static Object scratch;
    }

    static final class Cache {
        final Map<String, List<long[]>> pages = new ConcurrentHashMap<>();
    }

    static final class Event {
        Event next;
        long time;
    }

    static final class Cart {
        List<Object> items;
    }

    /** Each loader that defines this class gets its own table. */
    public static final class Module {
        static final double[] TABLE = new double[25_000];
    }

    /** The first of these blocks the finalizer thread, so that the others stay in its queue. */
    static final class Doomed {
        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            rest(new CountDownLatch(1));
        }
    }

    // A diamond with a cycle: only Top retains Bottom.
    static final class Top {
        Left left;
        Right right;
    }

    static final class Left {
        Bottom bottom;
        final byte[] own = new byte[100_000];
    }

    static final class Right {
        Bottom bottom;
    }

    static final class Bottom {
        Top top;
        final byte[] own = new byte[1_000_000];
    }

    static final class NotHeld {
        final byte[] own = new byte[500_000];
    }

    // Fields whose packing differs between JDKs.
    static class OneByte {
        byte a;
    }

    static class ThenLong extends OneByte {
        long b;
    }

    static class ThenMixed extends ThenLong {
        byte c;
        short d;
        Object e;
    }

    static final class ThenMore extends ThenMixed {
        double f;
        Object g;
        boolean h;
    }

    static final class LongAndReference {
        long a;
        Object b;
    }

    public static void main(String[] args) throws Exception {
        for (String arg : args) {
            String[] step = arg.split("=");
            if (step[0].startsWith("dump")) {
                ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(step[1], step[0].equals("dump"));
            } else {
                run(step[0], step.length > 1 ? Integer.parseInt(step[1]) : 0);
            }
        }
    }

    private static void run(String name, int count) throws Exception {
        switch (name) {
            case "sessions":
                repeat(count, () -> Registry.sessions.put(Registry.sessions.size() + 1000, new Session())); // session
                break;
            case "pinned":
                repeat(count, () -> Registry.pinned.add(new Session()));
                break;
            case "images":
                repeat(count, () -> Registry.images.add(new byte[10_000])); // image
                break;
            case "pages":
                for (int i = 0; i < 100; i++) {
                    List<long[]> pages = Registry.CACHE.pages.computeIfAbsent("user" + i, key -> new ArrayList<>());
                    repeat(i == 42 ? count : 1, () -> pages.add(new long[128]));
                }
                break;
            case "even_pages":
                for (List<long[]> pages : Registry.CACHE.pages.values()) {
                    repeat(count, () -> pages.add(new long[128]));
                }
                break;
            case "events":
                repeat(count, Holders::addEvent);
                break;
            case "local":
                inThread("hoarder-é中", ready -> hoard(count, ready));
                break;
            case "virtual":
                for (int i = 0; i < count; i++) {
                    CountDownLatch ready = new CountDownLatch(1);
                    Runnable work = () -> hoard(20, ready);
                    Registry.references.add(Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work));
                    ready.await();
                }
                break;
            case "finalizable":
                repeat(count, Doomed::new);
                System.gc();
                break;
            case "thread_locals":
                for (int i = 0; i < count; i++) {
                    inThread("worker-" + i, ready -> Registry.BUFFER.set(new int[100_000]));
                }
                inThread("forgetful", ready -> new ThreadLocal<Object>().set(new char[200_000]));
                break;
            case "loaders":
                for (int i = 0; i < count; i++) {
                    URL[] path = {Holders.class.getProtectionDomain().getCodeSource().getLocation()};
                    try (URLClassLoader loader = new URLClassLoader(path, null)) {
                        Registry.modules.add(loader.loadClass("Holders$Module").getConstructor().newInstance());
                    }
                }
                break;
            case "waste":
                repeat(count, () -> addCart(new ArrayList<>()));
                repeat(count / 100, () -> addCart(new ArrayList<>(1000)).items.add("item"));
                repeat(count, () -> Registry.prices.add(1000L + Registry.prices.size()));
                break;
            case "diamond":
                addDiamond();
                break;
            case "not_held":
                addReferences();
                break;
            case "shapes":
                repeat(count, Holders::addShapes);
                break;
            case "histogram":
                ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
                String[] signature = {String[].class.getName()};
                Object[] none = {new String[0]};
                System.out.println(ManagementFactory.getPlatformMBeanServer().invoke(commands, "gcClassHistogram", none, signature));
                break;
            case "overflow":
                overflow();
                break;
            case "survive":
                survive();
                break;
            case "pause":
                System.out.println("ready");
                System.in.read();
                break;
            default:
                throw new IllegalArgumentException(name);
        }
    }

    private static void repeat(int count, Runnable step) {
        for (int i = 0; i < count; i++) {
            step.run();
        }
    }

    /** Starts a thread that stays alive after its work, and waits until that work is done or says so. */
    private static void inThread(String name, java.util.function.Consumer<CountDownLatch> work) throws InterruptedException {
        CountDownLatch ready = new CountDownLatch(1);
        Thread thread = new Thread(() -> {
            work.accept(ready);
            rest(ready);
        }, name);
        thread.setDaemon(true);
        thread.start();
        ready.await();
    }

    private static void rest(CountDownLatch ready) {
        ready.countDown();
        while (!Thread.interrupted()) {
            LockSupport.park();
        }
    }

    private static void hoard(int count, CountDownLatch ready) {
        List<float[]> hoard = new ArrayList<>();
        repeat(count, () -> hoard.add(new float[250]));
        rest(ready); // hoard
        Registry.scratch = hoard;
    }

    private static void addEvent() {
        Event event = new Event();
        event.next = Registry.events;
        Registry.events = event;
    }

    private static Cart addCart(List<Object> items) {
        Cart cart = new Cart();
        cart.items = items;
        Registry.carts.add(cart);
        return cart;
    }

    private static void addDiamond() {
        Top top = new Top();
        top.left = new Left();
        top.right = new Right();
        top.left.bottom = top.right.bottom = new Bottom();
        top.left.bottom.top = top;
        Registry.top = top;
    }

    /** Leaves three objects that only references lead to, and two that nothing does. */
    private static void addReferences() {
        Registry.references.add(new SoftReference<>(new NotHeld()));
        Registry.references.add(new WeakReference<>(new NotHeld()));
        Registry.references.add(new PhantomReference<>(new NotHeld(), new ReferenceQueue<>()));
        Registry.scratch = new NotHeld[] {new NotHeld(), new NotHeld()};
        Registry.scratch = null;
    }

    private static void addShapes() {
        int length = Registry.references.size() % 13;
        Collections.addAll(Registry.references, new OneByte(), new ThenLong(), new ThenMixed(), new ThenMore());
        Collections.addAll(Registry.references, new LongAndReference(), new OneByte[length], new short[length]);
    }

    /** Fills the heap through a local variable, with as much garbage on the way. */
    private static void overflow() {
        List<long[]> kept = new ArrayList<>();
        while (true) {
            kept.add(new long[8000]); // overflow
            makeGarbage();
        }
    }

    private static void makeGarbage() {
        Registry.scratch = new int[16_000];
    }

    private static void survive() {
        try {
            overflow();
        } catch (OutOfMemoryError error) {
            System.gc();
            System.out.println("survived");
        }
    }
}
