/** {@link Contention}, with a virtual thread as the waiter. */
public final class VirtualContention {
    public static void main(String[] args) throws Exception {
        Contention.run(Thread.ofVirtual().factory(), Integer.parseInt(args[0]), Long.parseLong(args[1]) * 1000);
    }
}
