/**
 * Threads named "idler" sleep. The main thread says "first" and sleeps in {@code first}, then the same for
 * {@code second}, and reports the nanoseconds that each took. Arguments: the number of idlers; milliseconds.
 */
public final class Idlers {
    public static void main(String[] args) throws Exception {
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            Cpu.start("idler", () -> Thread.sleep(Long.MAX_VALUE));
        }
        long millis = Long.parseLong(args[1]);
        Cpu.report("tid", Cpu.tid());
        Cpu.pause("ready");
        System.out.println("first");
        long first = Waits.elapsed(() -> first(millis));
        System.out.println("second");
        long second = Waits.elapsed(() -> second(millis));
        Cpu.report("first", first);
        Cpu.report("second", second);
        Cpu.pause("done");
    }

    static void first(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    static void second(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }
}
