/** One release of a program. Arguments: the milliseconds of CPU time for each of its three steps. */
public final class Release {
    public static void main(String[] args) throws Exception {
        Cpu.start("worker", () -> {
            Cpu.report("parse", parse(Cpu.millis(args[0])));
            Cpu.report("render", render(Cpu.millis(args[1])));
            if (Cpu.millis(args[2]) > 0) {
                Cpu.report("legacy", legacy(Cpu.millis(args[2])));
            }
        }).join();
    }

    static long parse(long nanos) {
        return Cpu.burn(nanos);
    }

    static long render(long nanos) {
        return Cpu.burn(nanos);
    }

    static long legacy(long nanos) {
        return Cpu.burn(nanos);
    }
}
