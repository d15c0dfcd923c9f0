/** Runs {@link Deadlock} on virtual threads. */
public final class VirtualDeadlock {
    public static void main(String[] args) throws Exception {
        Deadlock.run(Thread.ofVirtual().factory(), Integer.parseInt(args[0]));
    }
}
