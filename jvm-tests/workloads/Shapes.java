/** Computes in a named thread, under a lambda and a method with a class in its signature. */
public final class Shapes {
    public static void main(String[] args) throws Exception {
        Cpu.start("worker", () -> work("tid")).join();
    }

    static void work(String name) throws Exception {
        Cpu.report(name, Cpu.tid());
        Cpu.report("total", Cpu.burn(300 * Cpu.MILLISECOND)); // work
    }
}
