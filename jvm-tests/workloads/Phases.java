/** Goes through ten phases of 1 ms, in cycles of exactly 10 ms of CPU time. */
public final class Phases {
    private static long phaseEnd;

    public static void main(String[] args) {
        phaseEnd = Cpu.now();
        long end = phaseEnd + Cpu.millis(args[0]);
        while (phaseEnd < end) {
            phase0();
            phase1();
            phase2();
            phase3();
            phase4();
            phase5();
            phase6();
            phase7();
            phase8();
            phase9();
        }
    }

    private static void work() {
        phaseEnd += Cpu.MILLISECOND;
        while (Cpu.now() < phaseEnd) {
            Cpu.sink = Cpu.spin(5_000);
        }
    }

    static void phase0() {
        work();
    }

    static void phase1() {
        work();
    }

    static void phase2() {
        work();
    }

    static void phase3() {
        work();
    }

    static void phase4() {
        work();
    }

    static void phase5() {
        work();
    }

    static void phase6() {
        work();
    }

    static void phase7() {
        work();
    }

    static void phase8() {
        work();
    }

    static void phase9() {
        work();
    }
}
