/** Ends in the way that the first argument names, after the second one's milliseconds, with a thread busy. */
public final class Exit {
    public static void main(String[] args) throws Exception {
        Cpu.start("busy", () -> Cpu.burn(Long.MAX_VALUE));
        Thread.sleep(Long.parseLong(args[1]));
        switch (args[0]) {
            case "exit":
                System.exit(3);
                break;
            case "halt":
                Runtime.getRuntime().halt(4);
                break;
            case "signal":
                System.out.println("waiting");
                Thread.sleep(Long.MAX_VALUE);
                break;
            default:
                break;
        }
    }
}
