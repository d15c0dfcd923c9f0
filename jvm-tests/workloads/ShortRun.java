/**
 * Ends in the way that the first argument names, after the second one's milliseconds, with a thread busy. It loads
 * hardly any class, so that the JVM's start-up and exit are most of its run.
 */
public final class ShortRun extends Thread {
    static volatile Object sink;

    public static void main(String[] args) throws InterruptedException {
        Thread busy = new ShortRun();
        busy.setDaemon(true);
        busy.start();
        Thread.sleep(Long.parseLong(args[1]));
        if (args[0].equals("exit")) {
            System.exit(3);
        } else if (args[0].equals("halt")) {
            Runtime.getRuntime().halt(4);
        } else if (args[0].equals("signal")) {
            System.out.println("waiting");
            Thread.sleep(Long.MAX_VALUE);
        }
    }

    @Override
    public void run() {
        while (true) {
            work();
        }
    }

    private static void work() {
        sink = new Object();
    }
}
