/** Two threads wait for each other's monitor, until standard input is closed. */
public final class Queueing {
    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 2; i++) {
            Cpu.start("customer", () -> {
                while (true) {
                    enter();
                    Thread.sleep(1);
                }
            });
        }
        Cpu.pause("ready");
    }

    static synchronized void enter() throws InterruptedException {
        Thread.sleep(5);
    }
}
