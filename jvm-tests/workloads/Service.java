import java.io.FileInputStream;
import java.nio.ByteBuffer;

/**
 * A program to attach to. For each line of standard input, a thread that was there all along computes for 100 ms:
 * in one method the first time, in another the second, and in a third from then on.
 * With the argument "busy", one more thread computes all the time. With "kernel", each turn is a new thread's,
 * and is spent in system calls.
 */
public final class Service {
    private static final long TURN = 100 * Cpu.MILLISECOND;

    public static void main(String[] args) throws Exception {
        if (args.length > 0 && args[0].equals("busy")) {
            Cpu.start("busy", Service::busy);
        }
        if (args.length > 0 && args[0].equals("kernel")) {
            for (System.out.println("ready"); System.in.read() >= 0; ) {
                Cpu.start("reader", () -> Cpu.report("burned", inKernel())).join();
            }
            return;
        }
        Cpu.start("elder", Service::serve).join();
    }

    static void serve() throws Exception {
        Cpu.burn(Cpu.MILLISECOND);
        System.out.println("ready");
        for (int turn = 0; System.in.read() >= 0; turn++) {
            Cpu.report("burned", turn == 0 ? first() : turn == 1 ? second() : later());
        }
    }

    static long first() {
        return Cpu.burn(TURN);
    }

    static long second() {
        return Cpu.burn(TURN);
    }

    static long later() {
        return Cpu.burn(TURN);
    }

    static long inKernel() throws Exception {
        ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 20);
        try (FileInputStream zeros = new FileInputStream("/dev/zero")) {
            return Cpu.repeat(4 * TURN, () -> Syscalls.readZeros(zeros.getChannel(), buffer));
        }
    }

    static void busy() {
        Cpu.burn(Long.MAX_VALUE);
    }
}
