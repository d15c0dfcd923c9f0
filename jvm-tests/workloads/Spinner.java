/**
 * Keeps one thread busy, with no system calls, until the test says so or a minute has passed.
 * Given the library of hazards, it then crashes.
 */
public final class Spinner {
    public static void main(String[] args) throws Exception {
        Cpu.start("spinner", Spinner::spin);
        Cpu.sink = System.in.read();
        if (args.length > 0) {
            Plugin.call(Plugin.open(args[0]), "write_to", 8);
        }
    }

    static void spin() throws Exception {
        Cpu.burn(200 * Cpu.MILLISECOND);
        Cpu.report("tid", Cpu.tid());
        long start = System.nanoTime();
        while (System.nanoTime() - start < 60_000 * Cpu.MILLISECOND) {
            for (int i = 0; i < 5_000; i++) {
                Cpu.sink = Cpu.spin(20_000);
            }
        }
        System.exit(1);
    }
}
