import java.util.concurrent.locks.LockSupport;

/** Calls one method as often as its argument says, about once a millisecond. */
public final class Beats {
    public static void main(String[] args) {
        for (int left = Integer.parseInt(args[0]); left > 0; left--) {
            beat();
            LockSupport.parkNanos(Cpu.MILLISECOND);
        }
    }

    static void beat() {
        Cpu.sink++;
    }
}
