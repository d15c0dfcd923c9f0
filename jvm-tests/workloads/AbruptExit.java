/**
 * Computes for 300 ms, and then runs out of heap, or calls a function of a native library with the argument 7.
 * If it is still alive, it computes for as long again. After {@code exit_later} it runs out of heap too.
 */
public final class AbruptExit {
    static Object held;

    public static void main(String[] args) throws Exception {
        long library = Plugin.open(args[0]);
        long total = Cpu.burn(300 * Cpu.MILLISECOND);
        Cpu.report("total", total);
        if (args[1].equals("out_of_memory")) {
            fillHeap();
        }
        Cpu.report("result", Plugin.call(library, args[1], 7));
        if (args[1].equals("exit_later")) {
            fillHeap();
        }
        Cpu.report("in_all", total + Cpu.burn(300 * Cpu.MILLISECOND));
    }

    static void fillHeap() {
        while (true) {
            held = new Object[] {held, new byte[1 << 20]};
        }
    }
}
