/** Computes in a thread, a class and a method whose names are hard to print. Needs verification turned off. */
public final class OddNames {
    private static final String ODD = "\n\"'\\\0\ud83d\ude00</script> 1";

    public static void main(String[] args) throws Exception {
        Cpu.Step work = () -> Throwaway.run("Class" + ODD, "method;" + ODD, 300 * Cpu.MILLISECOND);
        Cpu.start("thread;" + ODD, work).join();
    }
}
