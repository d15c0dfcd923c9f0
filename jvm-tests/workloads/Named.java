/** Computes in a thread whose name is the argument. */
public final class Named {
    public static void main(String[] args) throws Exception {
        Cpu.start(args[0], () -> Cpu.burn(700 * Cpu.MILLISECOND)).join();
    }
}
